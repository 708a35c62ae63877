// What each method is called on the page, and which options it takes.

const CLUSTERED = { clusters: true, colour: true };
const VECTOR = { clusters: false, colour: false };

const METHODS = {
  texture: { ...CLUSTERED, label: "Pattern and colour" },
  gabor: { ...CLUSTERED, label: "Grain and direction", colour: false },
  learned: { ...CLUSTERED, label: "Material and subject" },
  haar: { ...VECTOR, label: "Overall detail" },
  moments: { ...VECTOR, label: "Overall colour" },
};

export function method(name) {
  const known = Object.hasOwn(METHODS, name) && METHODS[name];
  return known
    ? { ...known, name, label: `${known.label} (${name})` }
    : { ...CLUSTERED, name, label: name };
}
