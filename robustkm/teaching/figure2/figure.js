// Steps through the SVG panels of scene.py, and downloads the slide.

import {
  addCaption, addElement, addFullScreenButton, createComponent, createElement,
} from "../../views/web/elements.js";
import { addStepper } from "../../views/web/stepper.js";
import { prefersReducedMotion } from "../../views/web/theme.js";

const FRAME_MS = 2200, ENTER_MS = 750, PNG_SCALE = 2;

function downloadBlob(blob, fileName) {
  const link = createElement("a", { href: URL.createObjectURL(blob), download: fileName });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function renderPng(svg) {
  const image = createElement("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const canvas = new OffscreenCanvas(image.width * PNG_SCALE, image.height * PNG_SCALE);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/png" });
}

function addDownloadButton(toolbar, format, createBlob) {
  const button = addElement(toolbar, "button", "", `↓ ${format}`);
  button.title = button.ariaLabel = `Download ${format} for a slide`;
  button.onclick = async () => downloadBlob(await createBlob(), `figure-2.${format.toLowerCase()}`);
}

// The box moves from its position in the previous pass; then its fences and outliers fade in.
function animateEntry(layer) {
  const timing = { duration: ENTER_MS, easing: "ease-in-out", fill: "backwards" };
  for (const element of layer.querySelectorAll("[data-enter]")) {
    element.animate([{ transform: element.dataset.enter, opacity: 0.3 }, { transform: "none", opacity: 1 }], timing);
  }
  layer.querySelector("[data-late]")?.animate({ opacity: [0, 1] }, { ...timing, delay: ENTER_MS, duration: 400 });
}

function addPassTable(section, { table: rows, footnotes }) {
  addElement(section, "h3", "", "Every pass");
  const region = addElement(section, "div", "scroller", "", { tabIndex: 0, role: "region", ariaLabel: "Every pass" });
  const table = addElement(region, "table"), headerRow = addElement(table, "tr");
  for (const columnName of Object.keys(rows[0])) addElement(headerRow, "th", "", columnName);
  for (const row of rows) {
    const rowElement = addElement(table, "tr", row.Pass === "1" ? "first" : "");
    for (const value of Object.values(row)) addElement(rowElement, "td", "", value);
  }
  for (const footnote of footnotes) addElement(section, "p", "small", footnote);
}

/** Show `scene` at its last frame, or resume playback if `host` has the same scene. Return a cleanup function. */
export function mount(host, scene) {
  const component = createComponent(host, "rkm-figure"), { root, state } = component;
  const lastFrame = scene.frames.length - 1;
  if (state.sceneId !== scene.id) Object.assign(state, { sceneId: scene.id, playback: { frame: lastFrame } });
  const caption = addCaption(root, scene.frames.map((frame) => frame.caption));
  const panels = addElement(root, "div", "panels");
  panels.append(...scene.panels.map((svg) => new DOMParser().parseFromString(svg, "image/svg+xml").documentElement));
  const layers = panels.querySelectorAll("[data-from], [data-until]");
  addElement(root, "p", "small", scene.credit);
  addPassTable(addElement(root, "section", "passes"), scene);

  function showFrame(frame, previousFrame) {
    caption.textContent = scene.frames[frame].caption;
    for (const layer of layers) {
      const from = Number(layer.dataset.from ?? 0), until = Number(layer.dataset.until ?? lastFrame);
      layer.style.display = from <= frame && frame <= until ? "" : "none";
      if (from === frame && frame === previousFrame + 1 && !prefersReducedMotion()) animateEntry(layer);
    }
  }

  const frames = scene.frames.map(({ label }) =>
    ({ label, phase: lastFrame > 8 ? label.replace("Pass ", "") : label }));
  const toolbar = addStepper(component, frames, state.playback, { showFrame, frameMs: FRAME_MS, isDocked: true });
  addDownloadButton(toolbar, "SVG", () => new Blob([scene.slide], { type: "image/svg+xml" }));
  addDownloadButton(toolbar, "PNG", () => renderPng(scene.slide));
  addFullScreenButton(toolbar, root);
  return component.dispose;
}
