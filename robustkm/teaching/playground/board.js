// Draws one side: the board and, along two of its edges, the box plots of the selected point's cluster.

import { drawBoxplot } from "../../views/web/boxplot.js";
import {
  clamp, drawCentre, drawCross, drawDiamond, drawDot, drawLine, drawPolygon, drawRing, drawText, resetCanvas,
} from "../../views/web/canvas.js";

const LANE_WIDTH_EM = 2.3; // of a marginal box plot
const PADDING = 4; // in pixels
const GRID_SPACING = 10; // in board units

// Both axes have one scale, so that distances are not distorted.
function computeGeometry({ clientWidth, clientHeight }, [width, height], theme) {
  const laneWidth = LANE_WIDTH_EM * theme.fontSize;
  const scale = Math.min((clientWidth - laneWidth - PADDING) / width, (clientHeight - laneWidth - PADDING) / height);
  const left = (clientWidth - scale * width + laneWidth - PADDING) / 2, bottom = PADDING + scale * height;
  return {
    left, bottom, laneWidth,
    toPixels: ([x, y]) => [left + x * scale, bottom - y * scale],
    toBoardUnits: (x, y) => [(x - left) / scale, (bottom - y) / scale],
  };
}

const getRectangleVertices = ([x0, y0], [x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]];

/** Return whether the coordinate `value` on `axis` (0 for x, 1 for y) is within the board. */
export const isOnBoard = (scene, value, axis) => value >= 0 && value <= scene.limits.size[axis];

function drawPoint(ctx, scene, side, index, [x, y], radius, theme) {
  const colour = scene.colours[side?.labels[index]] ?? scene.neutralColour;
  if (side?.outliers.includes(index)) drawCross(ctx, x, y, radius * 1.15, scene.outlierColour);
  else if (side?.cellwiseOutliers.includes(index)) drawDiamond(ctx, x, y, radius * 1.4, colour, theme);
  else drawDot(ctx, x, y, radius, colour, 0.85);
}

function drawMarginalBoxplots(ctx, { left, bottom, laneWidth, toPixels }, scene, side, board, cluster, theme) {
  const colour = scene.colours[cluster];
  side.boxes[cluster].forEach((box, axis) => {
    const isVertical = axis === 1, midline = isVertical ? left - laneWidth / 2 : bottom + laneWidth / 2;
    const toPosition = (value) => toPixels([value, value])[axis];
    const toPoint = (value) => [midline, midline].with(axis, toPosition(value));
    const positions = box.positions.map(toPosition);
    const fences = (box.fences ?? []).filter((fence) => isOnBoard(scene, fence, axis)).map(toPosition);
    drawBoxplot(ctx, theme, { positions, fences, midline, halfWidth: laneWidth * 0.24, colour, isVertical });
    board.points.forEach((point, index) => {
      const isFlier = point[axis] < box.positions[0] || point[axis] > box.positions[4];
      if (isFlier && side.labels[index] === cluster) {
        drawPoint(ctx, scene, side, index, toPoint(point[axis]), 3.4 * theme.scale, theme);
      }
    });
    drawCentre(ctx, ...toPoint(side.centres[cluster][axis]), 3.2 * theme.scale, colour, theme);
  });
}

function drawFences(ctx, toPixels, scene, side, theme) {
  side.boxes.forEach((boxes, cluster) => {
    // A cluster that is too small for fences has none on the board.
    if (!boxes.some(({ fences }, axis) => fences?.some((fence) => isOnBoard(scene, fence, axis)))) return;
    const getCorner = (end) =>
      toPixels(boxes.map(({ fences }, axis) => clamp(fences[end], 0, scene.limits.size[axis])));
    const vertices = getRectangleVertices(getCorner(0), getCorner(1));
    drawPolygon(ctx, vertices, `${scene.colours[cluster]}12`, "transparent", 1);
    drawLine(ctx, theme.foreground, 1.2, vertices, 0.5, [2, 4]);
  });
}

// Draws a hint to the left of (x, y), unless it would cover one of `points`.
function drawHint(ctx, text, x, y, points, theme) {
  const halfWidth = theme.fontSize * 2.8, halfHeight = theme.fontSize * 0.9, centreX = x - halfWidth - 18 * theme.scale;
  const isCovered = (point) => Math.abs(point[0] - centreX) < halfWidth && Math.abs(point[1] - y) < halfHeight * 1.4;
  if (centreX < halfWidth || points.some(isCovered)) return;
  ctx.save();
  ctx.fillStyle = theme.accent;
  ctx.beginPath();
  ctx.roundRect(centreX - halfWidth, y - halfHeight, 2 * halfWidth, 2 * halfHeight, halfHeight);
  ctx.fill();
  ctx.font = `600 ${theme.fontSize * 1.1}px ${theme.fontFamily}`;
  Object.assign(ctx, { fillStyle: "#fff", textAlign: "center" });
  ctx.fillText(text, centreX, y + 1);
  ctx.restore();
}

/** Draw the board with the result `side`, if any, and its animated `centres`. Return the board's geometry. */
export function drawBoard(canvas, scene, side, centres, { board, selection, uneditedBoard }, theme) {
  const { ctx } = resetCanvas(canvas, theme), { size } = scene.limits, { scale, foreground, background } = theme;
  const geometry = computeGeometry(canvas, size, theme), { toPixels } = geometry;
  size.forEach((length, axis) => {
    for (let value = GRID_SPACING; value < length; value += GRID_SPACING) {
      drawLine(ctx, foreground, 1, [[0, 0], size].map((corner) => toPixels(corner.with(axis, value))), 0.07);
    }
  });
  drawLine(ctx, foreground, 1, getRectangleVertices(toPixels([0, 0]), toPixels(size)), 0.22);
  if (side) drawFences(ctx, toPixels, scene, side, theme);

  board.starts.map(toPixels).forEach(([x, y], cluster) => {
    const radius = 7.5 * scale, vertices = getRectangleVertices([x - radius, y - radius], [x + radius, y + radius]);
    drawPolygon(ctx, vertices, background, scene.colours[cluster], 2);
    drawText(ctx, theme, `${cluster + 1}`, x, y + 1, "center", Infinity, 1);
  });
  const points = board.points.map(toPixels), centrePoints = centres.map(toPixels);
  points.forEach((point, index) => {
    drawPoint(ctx, scene, side, index, point, 4.4 * scale, theme);
    if (side?.reassignedPoints.includes(index)) drawRing(ctx, ...point, 7 * scale, foreground, 1.3);
  });
  centrePoints.forEach((centre, cluster) => {
    const baseline = toPixels(side.baselineCentres[cluster]);
    if (Math.hypot(baseline[0] - centre[0], baseline[1] - centre[1]) <= 2) return;
    drawLine(ctx, background, 6 * scale, [baseline, centre], 0.8);
    drawLine(ctx, foreground, 2.6 * scale, [baseline, centre]);
    drawDot(ctx, ...baseline, 7 * scale, background);
    drawRing(ctx, ...baseline, 7 * scale, foreground, 1.8, [2.5, 3.5]);
  });
  for (const [cluster, centre] of centrePoints.entries()) {
    drawCentre(ctx, ...centre, 9 * scale, scene.colours[cluster], theme, cluster + 1);
  }

  const [x, y] = toPixels(board[selection.field][selection.index]);
  drawRing(ctx, x, y, 13 * scale, theme.accent, 2.5);
  if (board === uneditedBoard) drawHint(ctx, "Drag me", x, y, points, theme);
  const cluster = selection.field === "starts" ? selection.index : side?.labels[selection.index];
  if (side?.boxes[cluster]) drawMarginalBoxplots(ctx, geometry, scene, side, board, cluster, theme);
  return geometry;
}
