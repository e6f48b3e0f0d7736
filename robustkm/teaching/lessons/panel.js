// Draws one panel of a picture, interpolating its marks from the previous panel.

import {
  clamp, drawArrowhead, drawCentre, drawCross, drawDiamond, drawDot, drawLine, drawText, drawXAxis, GUTTER, lerp,
  parseHexColour, resetCanvas, toPixel,
} from "../../views/web/canvas.js";

const REGION_OPACITY = 0.21;
const DIAMOND = 1, CROSS = 2; // as in picture.py
const CLAMPED_KINDS = ["points", "centre", "label"];
const regionImageCache = new WeakMap();

// Returns the plot's edges in pixels, inside the margins for tick labels and axis titles.
function computePlotArea(ctx, theme, panel, width, height) {
  const labelWidth = Math.max(0, ...panel.y.ticks.map(([, text]) => ctx.measureText(text).width + 9));
  const margin = GUTTER * (panel.has_gutter ? 2.3 * theme.scale : 0.6), top = margin;
  const left = Math.max(margin, GUTTER, labelWidth + (panel.y.title ? theme.fontSize * 1.7 : 0));
  const right = width - Math.max(margin, GUTTER * (panel.x.ticks.length ? 2 : 1));
  const bottom = height - theme.fontSize * ((panel.x.ticks.length ? 1.5 : 0.3) + (panel.x.title ? 1.2 : 0));
  if (!panel.equal_aspect) return { left, right, top, bottom };
  const pixelsPerUnit = Math.min((right - left) / panel.x.span, (bottom - top) / panel.y.span);
  const xPadding = (right - left - pixelsPerUnit * panel.x.span) / 2;
  const yPadding = (bottom - top - pixelsPerUnit * panel.y.span) / 2;
  return { left: left + xPadding, right: right - xPadding, top: top + yPadding, bottom: bottom - yPadding };
}

function drawAxes(ctx, theme, panel, { left, right, top, bottom }) {
  if (panel.x.ticks.length) drawXAxis(ctx, theme, panel.x, left, right, top, bottom);
  for (const [fraction, text] of panel.y.ticks) {
    const y = lerp(bottom, top, fraction);
    drawLine(ctx, theme.foreground, 1, [[left, y], [right, y]], 0.08);
    drawText(ctx, theme, text, left - 8, y, "right", Infinity, 0.9);
  }
  const labelWidth = Math.max(0, ...panel.y.ticks.map(([, text]) => ctx.measureText(text).width));
  ctx.save();
  ctx.translate(left - labelWidth - theme.fontSize * 1.5, (top + bottom) / 2);
  ctx.rotate(-Math.PI / 2);
  drawText(ctx, theme, panel.y.title, 0, 0, "center", Infinity, 1);
  ctx.restore();
}

// Decodes a run-length encoded "regions" mark to a canvas with one pixel per grid cell.
function getRegionImage({ gridShape: [width, height], runEnds, colourIndices, palette }) {
  if (regionImageCache.has(runEnds)) return regionImageCache.get(runEnds);
  const image = new ImageData(width, height), pixels = new Uint32Array(image.data.buffer);
  const channels = Uint8Array.from(palette.flatMap((hex) => [...parseHexColour(hex), 255]));
  const colours = new Uint32Array(channels.buffer);
  for (const [run, end] of runEnds.entries()) pixels.fill(colours[colourIndices[run]], runEnds[run - 1] ?? 0, end);
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  regionImageCache.set(runEnds, canvas);
  return canvas;
}

function drawOverflowArrow(ctx, mark, index, point, distance, colour) {
  const getDirection = (fraction) => (fraction > 1) - (fraction < 0);
  const dx = getDirection(mark.x[index]), dy = -getDirection(mark.y[index]);
  if (dx || dy) drawArrowhead(ctx, ...point, dx, dy, distance, colour);
}

// Lines and rectangles are clipped, because clamping them to the edge would show a false value.
function clipToArea(ctx, { left, right, top, bottom }, margin) {
  ctx.beginPath();
  ctx.rect(left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin);
  ctx.clip();
}

// By mark kind. Each takes the mark, its points in pixels, and the drawing state.
const MARK_RENDERERS = {
  regions(mark, _, { ctx, area, previousMark, t }) {
    for (const [layer, weight] of [[previousMark, 1 - t], [mark, t]]) {
      if (!layer || !weight) continue;
      ctx.globalAlpha = REGION_OPACITY * weight;
      ctx.drawImage(getRegionImage(layer), area.left, area.top, area.right - area.left, area.bottom - area.top);
    }
  },
  points(mark, points, { ctx, theme, previousMark, t }) {
    const size = mark.size * theme.scale;
    points.forEach(([x, y], index) => {
      const hasPrevious = previousMark && index < previousMark.x.length;
      const source = hasPrevious && t < 0.5 ? previousMark : mark;
      const colour = source.palette[source.colourIndices[index]], marker = source.markers[index];
      ctx.globalAlpha = hasPrevious ? 1 : t;
      drawOverflowArrow(ctx, source, index, [x, y], size * (marker ? 2 : 1.3), colour);
      if (marker === CROSS) drawCross(ctx, x, y, size * 1.45, colour);
      else if (marker === DIAMOND) drawDiamond(ctx, x, y, size * 1.8, colour, theme);
      else drawDot(ctx, x, y, size, colour, mark.opacity * ctx.globalAlpha);
    });
  },
  centre(mark, [point], { ctx, theme }) {
    if (ctx.globalAlpha < 0.5) return;
    drawOverflowArrow(ctx, mark, 0, point, mark.size * theme.scale + 3, theme.foreground);
    drawCentre(ctx, ...point, mark.size * theme.scale, mark.colour, theme, mark.numeral);
  },
  line(mark, points, { ctx, theme, area, colour }) {
    clipToArea(ctx, area, mark.width * theme.scale);
    drawLine(ctx, colour, mark.width * theme.scale, points, 1, mark.dashed ? [4, 5] : []);
  },
  rectangle(mark, [[left, bottom], [right, top]], { ctx, area, colour }) {
    clipToArea(ctx, area, 0);
    ctx.globalAlpha *= mark.opacity;
    ctx.fillStyle = colour;
    ctx.fillRect(left, top, right - left, bottom - top);
  },
  label(mark, [[x, y]], { ctx, theme, colour, width }) {
    ctx.font = `${mark.bold ? 650 : 400} ${mark.size * theme.fontSize}px ${theme.fontFamily}`;
    const textWidth = ctx.measureText(mark.text).width;
    const left = x + mark.shift[0] * theme.fontSize - textWidth * { left: 0, center: 0.5, right: 1 }[mark.align];
    const origin = [clamp(left, 0, Math.max(0, width - textWidth)), y - mark.shift[1] * theme.fontSize];
    Object.assign(ctx, { fillStyle: colour, strokeStyle: theme.background, lineWidth: mark.bold ? 4.5 : 0.01 });
    ctx.strokeText(mark.text, ...origin);
    ctx.fillText(mark.text, ...origin);
  },
};

/** Draw `panel` at progress `t` from `previousPanel`. Return the pixel positions of its centres. */
export function drawPanel(canvas, theme, panel, previousPanel, t) {
  const { ctx, width, height } = resetCanvas(canvas, theme), area = computePlotArea(ctx, theme, panel, width, height);
  const computePoints = ({ kind, x: xs, y: ys }) => {
    const project = CLAMPED_KINDS.includes(kind) ? toPixel : (fraction, start, end) => lerp(start, end, fraction);
    return xs.map((x, index) => [project(x, area.left, area.right), project(ys[index], area.bottom, area.top)]);
  };
  const centres = [];
  drawAxes(ctx, theme, panel, area);
  for (const mark of panel.marks) {
    const isSameMark = ({ kind, name }) => kind === mark.kind && name === mark.name;
    const previousMark = t < 1 && previousPanel?.marks.find(isSameMark);
    const previousPoints = previousMark ? computePoints(previousMark) : [];
    const points = computePoints(mark).map((point, index) =>
      previousPoints[index]?.map((start, axis) => lerp(start, point[axis], t)) ?? point);
    const colour = mark.colour === "foreground" ? theme.foreground : mark.colour;
    ctx.save();
    ctx.globalAlpha = previousMark ? 1 : t;
    MARK_RENDERERS[mark.kind](mark, points, { ctx, theme, area, width, previousMark, t, colour });
    ctx.restore();
    if (mark.kind === "centre") centres.push(points[0]);
  }
  return centres;
}
