import { addElement } from "../../views/web/elements.js";

/** Replace the content of `element` with `text`, rendering Markdown's **bold** and *italic*. */
export function renderEmphasis(element, text) {
  element.replaceChildren();
  for (const [boldIndex, segment] of text.split("**").entries()) {
    for (const [italicIndex, fragment] of segment.split("*").entries()) {
      addElement(element, boldIndex % 2 ? "b" : italicIndex % 2 ? "i" : "span", "", fragment);
    }
  }
}
