import { addElement } from "./elements.js";

/** Append a legend. Each of `entries` is [symbol, text, optional colour]; legend.css draws the symbols. */
export function addLegend(parent, entries) {
  const legend = addElement(parent, "div", "legend");
  for (const [symbol, text, colour] of entries) {
    const item = addElement(legend, "span");
    addElement(item, "i", symbol).style.setProperty("--colour", colour ?? "currentColor");
    item.append(text);
  }
}
