// DOM helpers shared by all components. User text is only ever set as `textContent`.

const ICON_PATHS = {
  play: "M7 4l13 8-13 8z",
  pause: "M6 4h4v16H6zM14 4h4v16h-4z",
  back: "M6 5h2.5v14H6zM19 5L9 12l10 7z",
  step: "M15.5 5H18v14h-2.5zM5 5l10 7-10 7z",
  fullScreen: "M4 4h6v2H6v4H4zM14 4h6v6h-2V6h-4zM4 14h2v4h4v2H4zM18 14h2v6h-6v-2h4z",
};
const componentsByHost = new WeakMap();

/** Return a detached element with `properties`. */
export const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Append an element to `parent` and return it. */
export function addElement(parent, tag, className = "", textContent = "", properties = {}) {
  return parent.appendChild(createElement(tag, { className, textContent, ...properties }));
}

/**
 * Return { root, signal, state, dispose } with an empty `root` in `host`. A later call on that host aborts `signal`,
 * but reuses `state` and `root`, which therefore stays in full screen.
 */
export function createComponent(host, className) {
  const previous = componentsByHost.get(host), controller = new AbortController();
  previous?.dispose();
  const root = previous?.root ?? addElement(host, "div");
  root.className = `rkm ${className}`;
  root.replaceChildren();
  const state = previous?.state ?? {};
  componentsByHost.set(host, { root, signal: controller.signal, state, dispose: () => controller.abort() });
  return componentsByHost.get(host);
}

/** Append and return a paragraph that is sized for the longest of `texts`, to prevent layout shifts. */
export function addCaption(parent, texts) {
  const container = addElement(parent, "div", "captions");
  container.dataset.longest = texts.reduce((longest, text) => (text.length > longest.length ? text : longest), "");
  return addElement(container, "p", "caption", "", { ariaLive: "polite" });
}

/** Replace the content of `button` with `icon` and `text`, set its accessible `label`, and return it. */
export function setButtonIcon(button, icon, label, text = "") {
  button.innerHTML = `<svg viewBox="0 0 24 24" aria-hidden="true"><path d="${ICON_PATHS[icon]}"/></svg>`;
  if (text) addElement(button, "span", "", text);
  button.title = button.ariaLabel = label;
  return button;
}

/** Append a button that toggles full screen for `root`, if the browser allows it. */
export function addFullScreenButton(toolbar, root) {
  if (!document.fullscreenEnabled) return;
  setButtonIcon(addElement(toolbar, "button"), "fullScreen", "Full screen").onclick = () =>
    document.fullscreenElement ? document.exitFullscreen() : root.requestFullscreen();
}

/** Mark the button at `selectedIndex` as pressed, and the other `buttons` as not pressed. */
export function setPressedButton(buttons, selectedIndex) {
  for (const [index, button] of buttons.entries()) button.ariaPressed = index === selectedIndex;
}
