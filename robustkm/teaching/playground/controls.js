// The playground's elements: the presets, a panel for each method, the legend and the sliders.

import { addElement, addFullScreenButton, setPressedButton } from "../../views/web/elements.js";
import { addLegend } from "../../views/web/legend.js";

const METER_RANGE = 12; // the displacement, in board units, that fills the meter

function addLabelledControl(parent, label, tag, properties = {}) {
  return addElement(addElement(parent, "label", "", label), tag, "", "", { ariaLabel: label, ...properties });
}

function buildPanel(parent, className) {
  const element = addElement(parent, "section", `side ${className}`), header = addElement(element, "header");
  const title = addElement(header, "h3"), readout = addElement(header, "output", "displacement");
  const meter = addElement(addElement(element, "div", "meter"), "div"), caption = addElement(element, "p", "caption");
  const canvas = addElement(element, "canvas", "board", "", { role: "img" });
  return { element, title, readout, meter, caption, canvas, centres: [] };
}

/** Append the playground's elements to `root` and return them by name. */
export function buildElements(root, scene) {
  const toolbar = addElement(root, "div", "controls"), presetGroup = addElement(toolbar, "div", "options");
  const presetButtons = scene.presets.map(({ title }) => addElement(presetGroup, "button", "", title));
  const undoButton = addElement(toolbar, "button", "", "Undo");
  const resetButton = addElement(toolbar, "button", "", "Reset");
  addFullScreenButton(toolbar, root);
  const hint = addElement(root, "p", "hint"), container = addElement(root, "div", "sides");
  const panels = ["plain", "robust"].map((className) => buildPanel(container, className));

  addLegend(root, [
    ["centre", "centre", scene.neutralColour],
    ["baseline", "where it was before the pull"],
    ["square", "start"],
    ["cross", "outlier", scene.outlierColour],
    ["diamond", "value set aside"],
    ["fence", "fence"],
    ["reassigned", "pushed into another group"],
  ]);

  const footer = addElement(root, "div", "controls sliders");
  const pointSelect = addLabelledControl(footer, "Move", "select");
  const sliders = ["Across", "Up"].map((label, axis) =>
    addLabelledControl(footer, label, "input", { type: "range", min: 0, max: scene.limits.size[axis], step: 1 }));
  const addButton = addElement(footer, "button", "", "Add a point");
  const kSelect = addLabelledControl(footer, "Groups", "select");
  for (let k = 1; k <= scene.limits.clusters; k++) addElement(kSelect, "option", "", k);
  return { presetButtons, undoButton, resetButton, hint, panels, pointSelect, sliders, addButton, kSelect };
}

/** Update the text and meter of `panel` from the result `side`, which is undefined if the fit failed. */
export function updatePanel(panel, title, side, scene) {
  const { caption = "", displacements = [] } = side ?? {};
  panel.title.textContent = title;
  panel.caption.textContent = caption;
  panel.readout.replaceChildren();
  panel.meter.style.width = `${100 * Math.min(1, Math.max(0, ...displacements) / METER_RANGE)}%`;
  panel.meter.style.background = scene.outlierColour;
  panel.canvas.ariaLabel = `${title}: points and centres. ${caption}`;
  if (!side) return;
  panel.readout.append("Pulled by");
  displacements.forEach((displacement, cluster) => {
    const value = addElement(panel.readout, "b", displacement < 0.05 ? "zero" : "", displacement.toFixed(1));
    value.style.setProperty("--colour", scene.colours[cluster]);
    value.title = `Centre ${cluster + 1}. A square of the grid is 10 wide.`;
  });
  panel.readout.classList.toggle("compact", displacements.length > 3);
}

/** Update the hint, buttons, selects and sliders from the board and the selection. */
export function updateControls(elements, scene, { board, selection }, canUndo) {
  const presetIndex = scene.presets.findIndex((preset) => preset.board.preset === board.preset);
  const isFull = board.points.length >= scene.limits.points, { pointSelect, sliders } = elements;
  const fullMessage = `The board is full at ${scene.limits.points} points. Undo or reset to add more.`;
  setPressedButton(elements.presetButtons, presetIndex);
  elements.hint.textContent = scene.error || (isFull ? fullMessage : scene.presets[presetIndex].hint);
  elements.undoButton.ariaDisabled = !canUndo;
  elements.addButton.ariaDisabled = isFull;
  elements.kSelect.value = board.starts.length;
  const options = [["starts", "Start"], ["points", "Point"]].flatMap(([field, label]) =>
    board[field].map((_, index) => new Option(`${label} ${index + 1}`, `${field} ${index}`)));
  // Replacing the options closes an open select, so they are replaced only if they have changed.
  if (options.map(({ text }) => text).join("") !== pointSelect.textContent) pointSelect.replaceChildren(...options);
  pointSelect.value = `${selection.field} ${selection.index}`;
  for (const [axis, slider] of sliders.entries()) slider.value = board[selection.field][selection.index][axis];
}
