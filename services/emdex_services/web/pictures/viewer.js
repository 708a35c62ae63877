// A picture to pan and zoom, by Leaflet. All positions are in pixels of the upright original.

import "../vendor/leaflet/leaflet.js";
import { iconButton } from "../controls.js";
import { h } from "../dom.js";
import { whole } from "./boxes.js";
import { scaleBar } from "./scale.js";
import { frame } from "./thumbnails.js";
import { tileLayer } from "./tiles.js";

const { L } = globalThis;
// At zoom 0 a pixel of the picture is a pixel of the screen, and y runs down.
const PIXELS = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const CLOSEST = 3;

const bounds = ([x, y, w, h]) => L.latLngBounds([y, x], [y + h, x + w]);
const turned = (ring) => ring.map(([x, y]) => [y, x]);

export class Viewer {
  #canvas = h("div.canvas", {
    role: "application",
    "aria-label": "Picture: arrows pan, + and − zoom",
  });
  #map;
  #wanted;
  #sized = Promise.withResolvers();
  /** Settles once it is on the page and shows what was asked. */
  ready = this.#sized.promise;

  /** It opens on `box`, or on all of the picture, and ends when `signal` aborts. */
  constructor(picture, signal, box) {
    signal.throwIfAborted();
    this.picture = picture;
    this.#wanted = box ?? whole(picture);
    const map = L.map(this.#canvas, {
      crs: PIXELS,
      minZoom: -20,
      maxZoom: 20,
      zoomSnap: 0,
      wheelPxPerZoomLevel: 30,
      maxBounds: bounds(whole(picture)),
      maxBoundsViscosity: 1,
      attributionControl: false,
      zoomControl: false,
      doubleClickZoom: false,
      boxZoom: false,
      trackResize: false,
      bounceAtZoomLimits: false,
      zoomAnimation: false,
      fadeAnimation: false,
    }).setView([0, 0], -20);
    this.#map = map;
    map.createPane("preview").style.zIndex = 100;
    map.createPane("covers").style.zIndex = 300; // above the tiles, and below outlines
    L.svgOverlay(frame(picture, picture.name), bounds(whole(picture)), { pane: "preview" }).addTo(
      map,
    );
    const zoom = [
      iconButton("plus", "Zoom in", () => map.zoomIn()),
      iconButton("minus", "Zoom out", () => map.zoomOut()),
      iconButton("enlarge", "Show all of it", () => this.show(whole(picture))),
    ];
    this.element = h("div.viewer", {}, this.#canvas, h("div.zoom", {}, zoom));
    if (picture.key && picture.shrink < 1) tileLayer(L, picture).addTo(map);
    if (picture.pixel_size || picture.tiled) {
      const bar = scaleBar(picture.pixel_size);
      map.on("zoom resize", () => bar.show(map.getZoom()));
      this.element.append(bar.element);
    }
    const sizing = new ResizeObserver(() => this.#resized());
    sizing.observe(this.#canvas);
    signal.addEventListener("abort", () => {
      this.#sized.resolve();
      sizing.disconnect();
      map.remove();
    });
  }

  #zoomFor([, , width, height]) {
    const { clientWidth, clientHeight } = this.#canvas;
    return Math.log2(Math.min(clientWidth / width, clientHeight / height));
  }

  #resized() {
    const [map, fitting] = [this.#map, this.#zoomFor(whole(this.picture))];
    if (!Number.isFinite(fitting)) return;
    if (map.getZoom() === map.getMinZoom()) this.#wanted ??= whole(this.picture);
    map.invalidateSize();
    Object.assign(map.options, { minZoom: fitting, maxZoom: Math.max(CLOSEST, fitting + 2) });
    if (this.#wanted) this.show(this.#wanted);
    this.#wanted = null;
    this.#sized.resolve();
  }

  /** Bring a box on screen, with some of what lies around it. */
  show(box) {
    this.#map.setView(bounds(box).getCenter(), this.#zoomFor(box) - 0.5, { animate: false });
  }

  /** The box that is on screen. */
  visible() {
    const [seen, { width, height }] = [this.#map.getBounds(), this.picture];
    const [x, y] = [Math.max(seen.getWest(), 0), Math.max(seen.getSouth(), 0)];
    return [x, y, Math.min(seen.getEast(), width) - x, Math.min(seen.getNorth(), height) - y];
  }

  onMove(moved) {
    this.#map.on("moveend", moved);
  }

  /** Whether one pointer drags the picture. Two fingers and the wheel always move it. */
  setPanning(on) {
    this.#map.dragging[on ? "enable" : "disable"]();
    this.element.classList.toggle("drawing", !on);
  }

  /** Keep an element stretched over a box. Like `outline`, it gives something to `remove()`. */
  cover(element, box) {
    return L.svgOverlay(element, bounds(box ?? whole(this.picture)), { pane: "covers" }).addTo(
      this.#map,
    );
  }

  /** An element of the picture's size that takes the pointer, to draw on. */
  sheet() {
    const element = h("div.sheet-over");
    L.svgOverlay(element, bounds(whole(this.picture)), { pane: "markerPane" }).addTo(this.#map);
    return element;
  }

  /** Draw rings of [x, y]; one inside another is a hole. */
  outline(rings, className) {
    return L.polygon(rings.map(turned), { className, interactive: false }).addTo(this.#map);
  }
}
