// The page's colours, font and motion preference, which a canvas does not inherit from CSS.

/** Return the theme of `root`. `fontSize` is that of labels, in pixels; `scale` multiplies marker sizes. */
export function readTheme(root, fontRatio = 0.87) {
  const style = getComputedStyle(root), fontSize = parseFloat(style.fontSize) * fontRatio;
  return {
    foreground: style.color,
    background: style.backgroundColor,
    accent: style.getPropertyValue("--accent"),
    fontFamily: style.fontFamily,
    fontSize,
    scale: fontSize / (15 * fontRatio),
  };
}

/** Call `redraw` whenever the theme or the size of a component changes. */
export function observeTheme({ root, signal }, redraw) {
  const observer = new ResizeObserver(() => redraw());
  observer.observe(root);
  signal.addEventListener("abort", () => observer.disconnect());
  root.addEventListener("transitionend", (event) => event.target === root && redraw(), { signal });
}

/** Return whether the user has turned animations off. */
export const prefersReducedMotion = () => matchMedia("(prefers-reduced-motion: reduce)").matches;
