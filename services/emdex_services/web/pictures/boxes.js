// Geometry of boxes `[x, y, w, h]`, in whole pixels and always inside their picture.
//
// A `size` is `{ width, height, scale }`, the last being picture pixels to one of the screen.

const LEAST_ON_SCREEN = 7;
const USUAL_ON_SCREEN = 90;

const clamp = (value, least, most) => Math.min(Math.max(Math.round(value), least), most);

/** The shortest side that a box may have, and how far a key moves it. */
export const grain = ({ width, height, scale }) =>
  Math.min(width, height, Math.ceil(LEAST_ON_SCREEN * scale));

export const whole = ({ width, height }) => [0, 0, width, height];

export const centre = ([x, y, w, h]) => [x + w / 2, y + h / 2];

export const ring = ([x, y, w, h]) => [
  [x, y],
  [x + w, y],
  [x + w, y + h],
  [x, y + h],
];

export function boundsOf(points) {
  const ends = (pick) =>
    [0, 1].map((axis) => points.reduce((end, point) => pick(end, point[axis]), points[0][axis]));
  const [[x, y], [right, bottom]] = [ends(Math.min), ends(Math.max)];
  return [x, y, right - x, bottom - y];
}

/** The size of a picture that `element` covers exactly. */
export const sizeOn = (element, { width, height }) => ({
  width,
  height,
  scale: width / element.getBoundingClientRect().width,
});

/** Where a pointer is in that picture. */
export function pointOn(element, picture, { clientX, clientY }) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return [((clientX - left) / width) * picture.width, ((clientY - top) / height) * picture.height];
}

/** The box between a fixed corner and a free one. */
export function spanned(anchor, point, size) {
  const least = grain(size);
  const [[x, w], [y, h]] = [size.width, size.height].map((limit, axis) => {
    const [from, to] = [anchor[axis], point[axis]].map((edge) => clamp(edge, 0, limit));
    const length = Math.max(Math.abs(to - from), least);
    return [clamp(to < from ? from - length : from, 0, limit - length), length];
  });
  return [x, y, w, h];
}

export function moved([x, y, w, h], [dx, dy], { width, height }) {
  return [clamp(x + dx, 0, width - w), clamp(y + dy, 0, height - h), w, h];
}

export function resized([x, y, w, h], [dx, dy], size) {
  return spanned([x, y], [x + Math.max(w + dx, 0), y + Math.max(h + dy, 0)], size);
}

/** A square of a useful size around a point. */
export function around([x, y], size) {
  const side = Math.ceil(Math.min(size.width / 4, size.height / 4, USUAL_ON_SCREEN * size.scale));
  return moved([0, 0, side, side], [x - side / 2, y - side / 2], size);
}

/** The custom properties that place a box over its picture. */
export function placed([x, y, w, h], { width, height }) {
  return { x: x / width, y: y / height, w: w / width, h: h / height };
}
