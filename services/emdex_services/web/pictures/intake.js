// Pictures that are dropped, pasted or picked.

import { h } from "../dom.js";
import { toast } from "../notices.js";

const ACCEPTED = "image/*,.heic,.heif,.avif,.tif,.tiff,.jp2";

/** Hands each new file to `take`. Returns a function that opens the file chooser. */
export function intake(take, signal) {
  const on = (type, handle) => addEventListener(type, handle, { signal });
  const hovering = (state) => document.body.classList.toggle("dropping", state);
  on("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    hovering(true);
  });
  on("dragleave", (event) => event.relatedTarget || hovering(false));
  on("drop", (event) => {
    hovering(false);
    const [file, another] = event.dataTransfer.files;
    if (!file) return;
    event.preventDefault();
    if (another) toast(`a search takes one picture, so this one uses ${file.name}`);
    take(file);
  });
  on("paste", (event) => {
    const [file] = event.clipboardData.files;
    // Spreadsheets copy a cell as text and as a picture: in a field, the text is meant.
    const typing =
      event.target.matches?.("input") && event.clipboardData.types.includes("text/plain");
    if (file && !typing) take(file);
  });
  const chooser = h("input", { type: "file", accept: ACCEPTED });
  chooser.addEventListener("change", () => {
    if (chooser.files.length) take(chooser.files[0]);
    chooser.value = "";
  });
  return () => chooser.click();
}
