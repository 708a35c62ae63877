// Geometry of boxes `[x, y, w, h]`, in whole pixels and always inside `{ width, height }`.

const clamp = (value, least, most) => Math.min(Math.max(Math.round(value), least), most);
const leastSide = ({ width, height }) =>
  Math.min(width, height, Math.ceil(Math.max(width, height) / 50));

/** The box between a fixed corner and a free one. */
export function spanned(anchor, point, size) {
  const least = leastSide(size);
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
  const side = Math.ceil(Math.min(size.width, size.height) / 4);
  return moved([0, 0, side, side], [x - side / 2, y - side / 2], size);
}

/** The custom properties that place a box over its picture. */
export function placed([x, y, w, h], { width, height }) {
  return { x: x / width, y: y / height, w: w / width, h: h / height };
}
