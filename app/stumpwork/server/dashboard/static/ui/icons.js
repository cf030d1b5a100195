// Line icons, on a grid of 20 by 20.

import { h } from "./dom.js";

const PATHS = {
  code: "M7 6l-4 4 4 4M13 6l4 4-4 4",
  close: "M5 5l10 10M15 5L5 15",
  key: "M10 10a3.5 3.5 0 1 0-7 0 3.5 3.5 0 0 0 7 0h8v3M14.5 10v2",
  pause: "M7 5v10M13 5v10",
  play: "M7 4.5v11l9-5.5z",
  theme: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14v14M10 7l3-3M10 11l5.5-5.5M10 15l6.8-6.8",
  upload: "M10 13V3M6 7l4-4 4 4M3 13v4h14v-4",
  warning: "M10 3l8 14H2zM10 8.5v3.5M10 14.5v.1",
};
const SVG = "http://www.w3.org/2000/svg";

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("class", "icon");
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}

export function iconButton(name, label, onclick) {
  const attributes = { type: "button", "aria-label": label, title: label, onclick };
  return h("button.quiet.square", attributes, icon(name));
}
