// Canvas primitives. `ctx` is a 2D context, `theme` comes from theme.js, and coordinates are in pixels.

export const GUTTER = 13; // width in pixels of the margin in which out-of-range points are drawn

/** Interpolate linearly between `from` and `to`. */
export const lerp = (from, to, t) => from + (to - from) * t;

/** Limit `value` to the range from `min` to `max`. */
export const clamp = (value, min, max) => Math.min(max, Math.max(min, value));

/** Return whether a normalised axis position is outside [0, 1]. */
export const isOffAxis = (fraction) => fraction < 0 || fraction > 1;

/** Convert a normalised axis position to a pixel. An out-of-range position maps to the gutter. */
export function toPixel(fraction, start, end) {
  const offset = Math.sign(end - start) * GUTTER * 0.7;
  return fraction < 0 ? start - offset : fraction > 1 ? end + offset : lerp(start, end, fraction);
}

/** Clear `canvas` and resize it to the CSS size of `reference`. Return its context and that size. */
export function resetCanvas(canvas, theme, reference = canvas) {
  const ratio = devicePixelRatio, width = reference.clientWidth, height = reference.clientHeight;
  const ctx = canvas.getContext("2d"), size = { width: Math.round(width * ratio), height: Math.round(height * ratio) };
  // Setting the size allocates a bitmap, which is too slow for every frame.
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  ctx.setTransform(ratio, 0, 0, ratio, 0, 0);
  ctx.clearRect(0, 0, width + 1, height + 1);
  ctx.lineJoin = ctx.lineCap = "round";
  ctx.textBaseline = "middle";
  ctx.font = `${theme.fontSize}px ${theme.fontFamily}`;
  return { ctx, width, height };
}

/** Draw a polyline through `points`. */
export function drawLine(ctx, colour, lineWidth, points, opacity = 1, dash = []) {
  ctx.save();
  Object.assign(ctx, { strokeStyle: colour, lineWidth });
  ctx.globalAlpha *= opacity;
  ctx.setLineDash(dash);
  ctx.beginPath();
  for (const [x, y] of points) ctx.lineTo(x, y);
  ctx.stroke();
  ctx.restore();
}

/** Draw `text`, truncated with an ellipsis to `maxWidth`. */
export function drawText(ctx, theme, text, x, y, textAlign, maxWidth = Infinity, opacity = 0.75) {
  let truncated = text.slice(0, 120);
  while (truncated.length > 2 && ctx.measureText(truncated).width > maxWidth) truncated = `${truncated.slice(0, -2)}…`;
  ctx.save();
  Object.assign(ctx, { fillStyle: theme.foreground, textAlign, globalAlpha: opacity });
  ctx.fillText(truncated, x, y);
  ctx.restore();
}

/** Draw a filled circle. This resets `globalAlpha` to 1. */
export function drawDot(ctx, x, y, radius, colour, opacity = 1) {
  Object.assign(ctx, { fillStyle: colour, globalAlpha: opacity });
  ctx.beginPath();
  ctx.arc(x, y, radius, 0, 2 * Math.PI);
  ctx.fill();
  ctx.globalAlpha = 1;
}

/** Draw the marker of an outlier row. */
export function drawCross(ctx, x, y, radius, colour) {
  drawLine(ctx, colour, radius * 0.55, [[x - radius, y - radius], [x + radius, y + radius]]);
  drawLine(ctx, colour, radius * 0.55, [[x - radius, y + radius], [x + radius, y - radius]]);
}

/** Fill and outline the polygon of `vertices`. */
export function drawPolygon(ctx, vertices, fillStyle, strokeStyle, lineWidth) {
  Object.assign(ctx, { fillStyle, strokeStyle, lineWidth });
  ctx.beginPath();
  for (const [x, y] of vertices) ctx.lineTo(x, y);
  ctx.closePath();
  ctx.fill();
  ctx.stroke();
}

/** Draw the marker of a cellwise outlier. */
export function drawDiamond(ctx, x, y, radius, colour, theme) {
  const vertices = [[x, y - radius], [x + radius, y], [x, y + radius], [x - radius, y]];
  drawPolygon(ctx, vertices, theme.background, colour, radius * 0.38);
}

/** Draw the outline of a circle. */
export function drawRing(ctx, x, y, radius, colour, lineWidth, dash = []) {
  const angles = Array.from({ length: 33 }, (_, index) => (index * Math.PI) / 16);
  const points = angles.map((angle) => [x + radius * Math.cos(angle), y + radius * Math.sin(angle)]);
  drawLine(ctx, colour, lineWidth, points, 1, dash);
}

/** Draw an arrowhead at `distance` from (x, y), pointing in the direction (dx, dy). */
export function drawArrowhead(ctx, x, y, dx, dy, distance, colour) {
  const length = Math.hypot(dx, dy), ux = dx / length, uy = dy / length;
  const toPoint = (axial, normal) => [x + ux * axial - uy * normal, y + uy * axial + ux * normal];
  drawPolygon(ctx, [toPoint(distance + 5, 0), toPoint(distance + 1, 3), toPoint(distance + 1, -3)], colour, colour, 1);
}

/** Draw the marker of a cluster centre, with an optional `label` inside it. `colour` is "#rrggbb". */
export function drawCentre(ctx, x, y, radius, colour, theme, label) {
  drawDot(ctx, x, y, radius + 3, theme.background);
  drawDot(ctx, x, y, radius + 1.5, theme.foreground);
  drawDot(ctx, x, y, radius, colour);
  if (!label) return;
  const [red, green, blue] = parseHexColour(colour);
  ctx.save();
  ctx.font = `700 ${radius * 1.25}px ${theme.fontFamily}`;
  ctx.textAlign = "center";
  ctx.fillStyle = 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#111" : "#fff";
  ctx.fillText(label, x, y + 0.5);
  ctx.restore();
}

/** Draw the grid lines, labels and title of a horizontal axis, skipping labels that would overlap. */
export function drawXAxis(ctx, theme, axis, left, right, top, bottom) {
  const maxLabelWidth = Math.max(70, (right - left) / axis.ticks.length - 8);
  let minLabelLeft = -Infinity;
  for (const [fraction, text] of axis.ticks) {
    const x = lerp(left, right, fraction), halfWidth = Math.min(maxLabelWidth, ctx.measureText(text).width) / 2;
    drawLine(ctx, theme.foreground, 1, [[x, top], [x, bottom]], 0.08);
    if (x - halfWidth < minLabelLeft) continue;
    drawText(ctx, theme, text, x, bottom + theme.fontSize * 0.85, "center", maxLabelWidth);
    minLabelLeft = x + halfWidth + 6;
  }
  const titleY = bottom + theme.fontSize * (axis.ticks.length ? 2 : 0.85);
  drawText(ctx, theme, axis.title, (left + right) / 2, titleY, "center", right - left, 1);
}

/** Return the index of the point nearest to (x, y), or null if none is within `maxDistance`. */
export function findNearestPoint(points, x, y, maxDistance) {
  let nearestIndex = null, minDistance = maxDistance;
  // `points` may be sparse, and forEach skips its holes.
  points.forEach(([pointX, pointY], index) => {
    const distance = Math.hypot(pointX - x, pointY - y);
    if (distance <= minDistance) [nearestIndex, minDistance] = [index, distance];
  });
  return nearestIndex;
}

/** Return the red, green and blue components of a colour such as "#1f77b4". */
export function parseHexColour(colour) {
  return [1, 3, 5].map((start) => Number.parseInt(colour.slice(start, start + 2), 16));
}
