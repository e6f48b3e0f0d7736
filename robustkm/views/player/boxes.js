// The box plots of one side, with a lane for each cluster.

import { drawBoxplot } from "../web/boxplot.js";
import {
  drawCentre, drawCross, drawDiamond, drawDot, drawPolygon, drawText, drawXAxis, GUTTER, isOffAxis, lerp, resetCanvas,
  toPixel,
} from "../web/canvas.js";
import { CELLWISE_OUTLIER_FLAG, CLUSTER_MASK, getClusterLegend, OUTLIER_ROW_FLAG } from "./row_states.js";

const MEAN_INDEX = 5; // in a box's `positions`: after the five-number summary, and before any fences

/** Draw the box plots at progress `t` between the views `from` and `to`. Return their pixel positions. */
export function drawBoxes(canvas, scene, side, { from, to, t }, theme) {
  const { ctx, width, height } = resetCanvas(canvas, theme);
  const left = theme.leftMargin, right = width - GUTTER - 12, bottom = height - theme.fontSize * 2.7;
  const view = side.views[to], previousView = side.views[from], boxes = side.boxes[view.boxesIndex];
  const previousBoxes = previousView.grouping === view.grouping ? side.boxes[previousView.boxesIndex] : null;
  const { clusterTitles, colours } = getClusterLegend(side, view), isUnclustered = view.grouping === "unclustered";
  const laneHeight = bottom / clusterTitles.length, halfWidth = Math.min(laneHeight * 0.27, 9 * theme.scale);
  const getLane = (cluster) => (isUnclustered ? 0 : cluster);
  const toX = (fraction) => toPixel(fraction, left, right), toY = (lane) => laneHeight * (lane + 0.5);
  drawXAxis(ctx, theme, scene.box, left, right, 0, bottom);

  const boxPositions = clusterTitles.map((title, lane) => {
    const label = isUnclustered ? title : `${view.grouping ? "Rough" : "Group"} ${lane + 1}`;
    drawText(ctx, theme, label, left - GUTTER - 2, toY(lane), "right", left - GUTTER - 2, 1);
    const box = boxes?.[lane], previousBox = previousBoxes?.[lane];
    if (!box) return null;
    const positions = box.positions.map((fraction, index) =>
      lerp(toX(previousBox?.positions[index] ?? fraction), toX(fraction), t));
    const fences = positions.filter((_, index) => index > MEAN_INDEX && !isOffAxis(box.positions[index]));
    ctx.globalAlpha = previousBox ? 1 : t;
    drawBoxplot(ctx, theme, { positions, fences, midline: toY(lane), halfWidth, colour: colours[lane] });
    ctx.globalAlpha = 1;
    return positions;
  });

  const points = [], drawnKeys = new Set(), markerSize = Math.min(3.6 * theme.scale, halfWidth + 0.5);
  side.rowStates[view.rowStatesIndex].forEach((state, row) => {
    const lane = getLane(state & CLUSTER_MASK), box = boxes?.[lane], fraction = scene.box.positions[row];
    if (!box || (fraction >= box.positions[0] && fraction <= box.positions[4])) return;
    const x = toX(fraction), y = toY(lane);
    points[row] = [x, y];
    // Identical markers on one pixel are drawn once, for speed.
    const key = Math.round(x) * 256 + state;
    if (drawnKeys.has(key)) return;
    drawnKeys.add(key);
    if (state & OUTLIER_ROW_FLAG) drawCross(ctx, x, y, markerSize, scene.outlierColour);
    else if (state & CELLWISE_OUTLIER_FLAG) drawDiamond(ctx, x, y, markerSize * 1.25, colours[lane], theme);
    else drawDot(ctx, x, y, markerSize * 0.8, colours[lane], 0.8);
  });

  const centreRadius = Math.min(4 * theme.scale, halfWidth * 0.7);
  view.centres.forEach((centre, cluster) => {
    const x = lerp(toX((previousView.centres[cluster] ?? centre).box), toX(centre.box), t);
    drawCentre(ctx, x, toY(getLane(cluster)), centreRadius, side.colours[cluster], theme);
  });
  boxPositions.forEach((positions, lane) => {
    if (!positions) return;
    const x = positions[MEAN_INDEX], halfBase = centreRadius * 1.45;
    const apexY = toY(lane) - halfWidth * 0.4, baseY = apexY - halfBase * 1.5;
    drawPolygon(ctx, [[x, apexY], [x - halfBase, baseY], [x + halfBase, baseY]], theme.foreground, theme.background, 1);
  });
  return { points, boxPositions, laneHeight };
}
