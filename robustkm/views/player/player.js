// One or two runs on one timeline, drawn from the data of scene.py.

import { isOffAxis } from "../web/canvas.js";
import { addCaption, addElement, addFullScreenButton, createComponent } from "../web/elements.js";
import { addLegend } from "../web/legend.js";
import { addStepper } from "../web/stepper.js";
import { observeTheme, readTheme } from "../web/theme.js";
import { drawBoxes } from "./boxes.js";
import { formatRowValues, OUTLIER_ROW_FLAG } from "./row_states.js";
import { createScatterRenderer } from "./scatter.js";
import { addTooltip } from "./tooltip.js";

const MAX_LISTED_OUTLIERS = 8;

function buildPanel(parent, scene, encodedSide, isBaseline) {
  const decodeBytes = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const side = { ...encodedSide, rowStates: encodedSide.rowStates.map(decodeBytes) };
  const element = addElement(parent, "section", isBaseline ? "side plain" : "side robust");
  const header = addElement(element, "header");
  addElement(header, "h3", "", side.title);
  const viewLabel = addElement(header, "span", "moment");
  const caption = addCaption(element, scene.sides.flatMap(({ views }) => views.map((view) => view.caption)));
  const addCanvas = (className, description) =>
    addElement(element, "canvas", className, "", { role: "img", ariaLabel: `${side.title}: ${description}` });
  const canvases = { scatter: addCanvas("scatter", "rows and centres") };
  if (scene.box) canvases.boxes = addCanvas("boxes", `boxplots of ${scene.box.title}`);
  const drawScatter = createScatterRenderer(canvases.scatter, scene, side);
  return { scene, side, element, viewLabel, caption, canvases, drawScatter };
}

function buildLegendEntries(scene) {
  const { clusterTitles, colours } = scene.sides.at(-1), views = scene.sides.flatMap((side) => side.views);
  const hasFences = scene.sides.some((side) => side.hasFences);
  const axes = scene.sides.map((side) => side.cells ?? scene).flatMap(({ x, y }) => [x, y]);
  return [
    ...clusterTitles.map((title, cluster) => ["dot", title, colours[cluster]]),
    ["centre", "centre", scene.neutralColour],
    ["cross", "outlier row", scene.outlierColour],
    views.some(({ limits }) => limits?.length) && ["limit", "screen's limit"],
    views.some(({ covariances }) => covariances?.length) && ["ellipse", "group's shape"],
    hasFences && ["diamond", "value set aside"],
    hasFences && scene.box && ["fence", "fence"],
    scene.box && ["mean", "plain mean"],
    axes.some((axis) => axis.positions.some(isOffAxis)) && ["off-axis", "far away, pinned to the edge"],
  ].filter(Boolean);
}

// `leftMargin` holds the tick and lane labels. It includes `arrowMargin`, for points left of the x range.
function readPlayerTheme(root, scene) {
  const positions = scene.sides.flatMap((side) => (side.cells ?? scene).x.positions);
  const theme = readTheme(root), arrowMargin = positions.some((fraction) => fraction < 0) ? 10 : 2;
  return { ...theme, arrowMargin, leftMargin: theme.fontSize * 6.2 + arrowMargin };
}

function renderOutlierList(list, scene, { side, transition }, highlightRow) {
  const { rowStatesIndex, outlierCount } = side.views[transition.to], states = side.rowStates[rowStatesIndex];
  const rows = [...states.keys()].filter((row) => states[row] & OUTLIER_ROW_FLAG).slice(0, MAX_LISTED_OUTLIERS);
  list.replaceChildren();
  addElement(list, "b", "", `Outlier rows: ${outlierCount ? outlierCount.toLocaleString("en") : "none"}`);
  for (const row of rows) {
    const chip = addElement(list, "button", "chip", scene.rowNames[row]);
    chip.title = formatRowValues(scene, row).join("\n");
    chip.onpointerenter = chip.onfocus = () => highlightRow(row);
    chip.onpointerleave = chip.onblur = () => highlightRow(null);
  }
  const omittedCount = outlierCount - rows.length;
  if (omittedCount > 0) addElement(list, "span", "", `and ${omittedCount.toLocaleString("en")} more`);
}

/** Show `scene` at its last frame, or resume playback if `host` has the same scene. Return a cleanup function. */
export function mount(host, scene) {
  const component = createComponent(host, "rkm-player"), { root, state } = component, { sides, frames } = scene;
  if (state.sceneId !== scene.id) {
    Object.assign(state, { sceneId: scene.id, playback: { frame: frames.length - 1, speed: state.playback?.speed } });
  }
  root.style.setProperty("--lanes", Math.max(...sides.map((side) => side.clusterTitles.length)));
  const container = addElement(root, "div", "sides");
  // A side has `cells` if its table differs from the scene's, as it does before a correction.
  const panels = sides.map((side, index) =>
    buildPanel(container, { ...scene, ...side.cells }, side, index < sides.length - 1));
  addLegend(root, buildLegendEntries(scene));
  const outlierList = addElement(root, "div", "outlier-list");
  if (scene.note) addElement(root, "p", "note", scene.note);
  const hideTooltip = addTooltip(root, panels);
  let theme = readPlayerTheme(root, scene), highlightedRow = null;

  function draw(t) {
    for (const panel of panels) {
      const { canvases, element, transition, side } = panel;
      transition.t = t ?? transition.t;
      const scatter = panel.drawScatter(transition, theme, highlightedRow);
      const boxes = canvases.boxes && drawBoxes(canvases.boxes, panel.scene, side, transition, theme);
      panel.layouts = { scatter, boxes };
      // Pixel positions, for browser tests.
      element.dataset.centres = JSON.stringify(scatter.centres);
      element.dataset.boxes = JSON.stringify(boxes?.boxPositions ?? []);
    }
  }

  function showFrame(frame, previousFrame) {
    const { views } = frames[frame];
    const previousViews = Math.abs(frame - previousFrame) === 1 ? frames[previousFrame].views : views;
    panels.forEach((panel, index) => {
      const { caption, label } = panel.side.views[views[index]];
      panel.transition = { from: previousViews[index], to: views[index] };
      panel.caption.textContent = caption;
      panel.viewLabel.textContent = label;
    });
    hideTooltip();
    renderOutlierList(outlierList, scene, panels.at(-1), (row) => {
      highlightedRow = row;
      draw();
    });
  }

  const options = { showFrame, draw, hasSpeedSelect: true, isDocked: true };
  addFullScreenButton(addStepper(component, frames, state.playback, options), root);
  observeTheme(component, () => {
    theme = readPlayerTheme(root, scene);
    draw();
  });
  return component.dispose;
}
