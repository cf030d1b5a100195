// Light or dark: the system's choice, until the user makes another.

import { h } from "./dom.js";
import { iconButton } from "./icons.js";

const STORED = "stumpwork-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const resolved = new Map();

export function themeButton() {
  systemIsDark.addEventListener("change", apply);
  apply();
  return iconButton("theme", "Switch between light and dark", () => {
    const wantsDark = !isDark();
    if (wantsDark === systemIsDark.matches) localStorage.removeItem(STORED);
    else localStorage.setItem(STORED, wantsDark ? "dark" : "light");
    apply();
  });
}

/** A colour of styles/base.css as a canvas needs it, which knows no CSS variables. */
export function colour(name) {
  if (!resolved.has(name)) {
    const probe = document.body.appendChild(h("span", { style: { color: `var(--${name})` } }));
    resolved.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return resolved.get(name);
}

export const seriesColour = (index) => `series-${index % 10}`;

function isDark() {
  const stored = localStorage.getItem(STORED);
  return stored ? stored === "dark" : systemIsDark.matches;
}

function apply() {
  document.documentElement.style.colorScheme = isDark() ? "dark" : "light";
  resolved.clear();
  dispatchEvent(new Event("themechange"));
}
