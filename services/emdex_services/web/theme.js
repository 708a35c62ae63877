import { iconButton } from "./controls.js";

const NAME = "emdex.theme";
const root = document.documentElement;
const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

function apply() {
  root.dataset.theme = localStorage.getItem(NAME) ?? "system";
}

/** Choosing the system's own theme goes back to following it. */
function flip() {
  const wanted = (localStorage.getItem(NAME) ?? system()) === "dark" ? "light" : "dark";
  if (wanted === system()) localStorage.removeItem(NAME);
  else localStorage.setItem(NAME, wanted);
  apply();
}

export function themeButton() {
  apply();
  return iconButton("theme", "Switch between light and dark", flip);
}
