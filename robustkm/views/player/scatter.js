// The scatter plot of one side. Axes and rows are cached in a static layer, and the rest is drawn on each frame.

import {
  clamp, drawArrowhead, drawCentre, drawCross, drawDiamond, drawDot, drawLine, drawRing, drawText, drawXAxis, GUTTER,
  isOffAxis, lerp, resetCanvas, toPixel,
} from "../web/canvas.js";
import { drawEllipses } from "./ellipses.js";
import { CELLWISE_OUTLIER_FLAG, CLUSTER_MASK, getClusterLegend, OUTLIER_ROW_FLAG } from "./row_states.js";

const MAX_ANIMATED_ROWS = 250;

function computePlotArea(width, height, theme) {
  const left = theme.leftMargin, right = width - GUTTER - 12;
  const top = GUTTER + 12, bottom = height - theme.fontSize * 2.7 - GUTTER;
  return { left, right, top, bottom, toPoint: (x, y) => [toPixel(x, left, right), toPixel(y, bottom, top)] };
}

function drawAxes(ctx, theme, scene, { left, right, top, bottom }) {
  const labelRight = left - GUTTER - theme.arrowMargin;
  drawXAxis(ctx, theme, scene.x, left, right, top, bottom + GUTTER);
  for (const [fraction, text] of scene.y.ticks) {
    const y = toPixel(fraction, bottom, top);
    drawLine(ctx, theme.foreground, 1, [[left, y], [right, y]], 0.08);
    drawText(ctx, theme, text, labelRight, y, "right", labelRight - theme.fontSize * 1.3);
  }
  drawLine(ctx, theme.foreground, 1, [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]], 0.22);
  ctx.save();
  ctx.rotate(-Math.PI / 2);
  drawText(ctx, theme, scene.y.title, -(top + bottom) / 2, theme.fontSize * 0.7, "center", bottom, 1);
  ctx.restore();
}

function drawOverflowArrow(ctx, point, xFraction, yFraction, distance, colour) {
  const dx = xFraction - clamp(xFraction, 0, 1), dy = clamp(yFraction, 0, 1) - yFraction;
  if (dx || dy) drawArrowhead(ctx, ...point, dx, dy, distance, colour);
}

function renderStaticLayer(canvas, scene, colours, states, theme) {
  const image = document.createElement("canvas"), { ctx, width, height } = resetCanvas(image, theme, canvas);
  const area = computePlotArea(width, height, theme), xs = scene.x.positions, ys = scene.y.positions;
  const radius = theme.scale * clamp(48 / Math.sqrt(states.length + 100), 1.3, 4.2);
  const points = Array.from(states, (_, row) => area.toPoint(xs[row], ys[row])), emphasisedRows = [];
  const getColour = (row) => colours[states[row] & CLUSTER_MASK] ?? scene.neutralColour;
  drawAxes(ctx, theme, scene, area);
  points.forEach(([x, y], row) => {
    if (states[row] >= CELLWISE_OUTLIER_FLAG || isOffAxis(xs[row]) || isOffAxis(ys[row])) emphasisedRows.push(row);
    else drawDot(ctx, x, y, radius, getColour(row), 0.72);
  });
  const markerSize = Math.max(radius * 1.35, emphasisedRows.length > 150 ? 2.4 : 4 * theme.scale);
  for (const row of emphasisedRows) {
    const isOutlier = states[row] & OUTLIER_ROW_FLAG, colour = isOutlier ? scene.outlierColour : getColour(row);
    if (isOutlier) drawCross(ctx, ...points[row], markerSize, colour);
    else if (states[row] & CELLWISE_OUTLIER_FLAG) drawDiamond(ctx, ...points[row], markerSize * 1.2, colour, theme);
    else drawDot(ctx, ...points[row], markerSize, colour);
    drawOverflowArrow(ctx, points[row], xs[row], ys[row], markerSize + 2, colour);
  }
  return { image, colours, states, theme, area, points, radius, markerSize };
}

// Unflagged rows that changed cluster pulse once, unless there are more than `MAX_ANIMATED_ROWS`.
function drawReassignedRows(ctx, { colours, states, points, radius }, previousStates, t) {
  const rows = [];
  states.forEach((state, row) => {
    const previousCluster = previousStates[row] & CLUSTER_MASK;
    if (state < CLUSTER_MASK && previousCluster !== state && previousCluster !== CLUSTER_MASK) rows.push(row);
  });
  if (rows.length > MAX_ANIMATED_ROWS) return;
  const pulseRadius = radius * (1 + Math.sin(Math.PI * t));
  for (const row of rows) drawDot(ctx, ...points[row], pulseRadius, colours[states[row]], 0.72);
}

function drawCentres(ctx, theme, side, { from, to, t }, toPoint) {
  const { centres } = side.views[to], previousCentres = side.views[from].centres;
  const pastViews = side.views.slice(0, Math.min(from, to) + 1);
  const points = centres.map((centre, cluster) => {
    const previous = previousCentres[cluster] ?? centre;
    const [x0, y0] = toPoint(previous.x, previous.y), [x1, y1] = toPoint(centre.x, centre.y);
    const point = [lerp(x0, x1, t), lerp(y0, y1, t)];
    const path = pastViews.flatMap((view) => view.centres[cluster] ?? []).map(({ x, y }) => toPoint(x, y));
    drawLine(ctx, theme.background, 4.5 * theme.scale, [...path, point], 0.7);
    drawLine(ctx, theme.foreground, 1.6 * theme.scale, [...path, point], 0.8);
    for (const vertex of path) drawDot(ctx, ...vertex, 2.4 * theme.scale, theme.foreground);
    return point;
  });
  const radius = theme.scale * (centres.length > 12 ? 7 : 9) * (previousCentres.length ? 1 : t);
  points.forEach((point, cluster) => {
    drawCentre(ctx, ...point, radius, side.colours[cluster], theme, cluster + 1);
    if (t === 1) drawOverflowArrow(ctx, point, centres[cluster].x, centres[cluster].y, radius + 2, theme.foreground);
  });
  return points;
}

/** Return a function that draws a transition { from, to, t } and returns the pixel positions of rows and centres. */
export function createScatterRenderer(canvas, scene, side) {
  let layer = null;
  return (transition, theme, highlightedRow) => {
    const view = side.views[transition.to], states = side.rowStates[view.rowStatesIndex];
    const previousStates = side.rowStates[side.views[transition.from].rowStatesIndex];
    if (layer?.states !== states || layer.theme !== theme) {
      layer = renderStaticLayer(canvas, scene, getClusterLegend(side, view).colours, states, theme);
    }
    const { ctx, width, height } = resetCanvas(canvas, theme), { image, points, area, markerSize } = layer;
    if (image.width && image.height) ctx.drawImage(image, 0, 0, width, height);
    if (transition.t < 1 && states !== previousStates) drawReassignedRows(ctx, layer, previousStates, transition.t);
    drawEllipses(ctx, theme, side, transition, area);
    if (highlightedRow !== null) drawRing(ctx, ...points[highlightedRow], markerSize + 6, theme.foreground, 2);
    return { points, centres: drawCentres(ctx, theme, side, transition, area.toPoint) };
  };
}
