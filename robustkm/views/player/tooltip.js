// The tooltip of the centre, row or box under the pointer.

import { clamp, findNearestPoint } from "../web/canvas.js";
import { addElement } from "../web/elements.js";
import {
  CELLWISE_OUTLIER_FLAG, CLUSTER_MASK, formatRowValues, getClusterLegend, OUTLIER_ROW_FLAG,
} from "./row_states.js";

const POINTER_OFFSET = 16; // in pixels

function buildTooltipLines(scene, side, view, layout, x, y) {
  const centreIndex = findNearestPoint(layout.centres ?? [], x, y, 11);
  if (centreIndex !== null) {
    const { values } = view.centres[centreIndex];
    const valueLines = scene.tooltipColumns.map(({ name }, index) => `${name}: ${values[index]}`);
    return [`Centre of ${side.clusterTitles[centreIndex]}`, ...valueLines];
  }
  const row = findNearestPoint(layout.points, x, y, 9), { clusterTitles } = getClusterLegend(side, view);
  if (row !== null) {
    const state = side.rowStates[view.rowStatesIndex][row];
    const flag = state & OUTLIER_ROW_FLAG ? "Outlier row" : state & CELLWISE_OUTLIER_FLAG && "Has a value set aside";
    const lines = [scene.rowNames[row], clusterTitles[state & CLUSTER_MASK], ...formatRowValues(scene, row), flag];
    return lines.filter(Boolean);
  }
  const lane = Math.floor(y / layout.laneHeight), box = side.boxes[view.boxesIndex]?.[lane];
  if (!box) return [];
  const centreLines = view.grouping ? [] : [`Centre: ${view.centres[lane].values[scene.box.tooltipIndex]}`];
  return [clusterTitles[lane], ...box.lines, ...centreLines];
}

/** Add a tooltip to the canvases of `panels`. Return a function that hides it. */
export function addTooltip(root, panels) {
  const tooltip = addElement(root, "div", "tooltip"), hideTooltip = () => tooltip.replaceChildren();

  function showTooltip(event, { scene, side, transition }, layout) {
    hideTooltip();
    const lines = buildTooltipLines(scene, side, side.views[transition.to], layout, event.offsetX, event.offsetY);
    for (const line of lines) addElement(tooltip, "div", "", line);
    const bounds = root.getBoundingClientRect(), x = event.clientX - bounds.left, y = event.clientY - bounds.top;
    const fitsRight = x + POINTER_OFFSET + tooltip.offsetWidth < bounds.width;
    tooltip.style.left = `${fitsRight ? x + POINTER_OFFSET : Math.max(0, x - POINTER_OFFSET - tooltip.offsetWidth)}px`;
    tooltip.style.top = `${clamp(y - 12, 0, bounds.height - tooltip.offsetHeight)}px`;
  }

  for (const panel of panels) {
    for (const [kind, canvas] of Object.entries(panel.canvases)) {
      canvas.onpointerleave = (event) => event.pointerType !== "touch" && hideTooltip();
      canvas.onpointercancel = hideTooltip;
      canvas.onpointermove = canvas.onpointerup = (event) => showTooltip(event, panel, panel.layouts[kind]);
    }
  }
  return hideTooltip;
}
