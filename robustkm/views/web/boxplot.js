import { drawLine, drawPolygon } from "./canvas.js";

/**
 * Draw a box plot. `positions` is [low whisker, Q1, median, Q3, high whisker]. It and `fences` are x pixels, or y
 * pixels if `isVertical`. On the other axis, the box extends `halfWidth` to each side of `midline`.
 */
export function drawBoxplot(ctx, theme, { positions, fences, midline, halfWidth, colour, isVertical = false }) {
  const toPoint = (position, offset = 0) => (isVertical ? [midline + offset, position] : [position, midline + offset]);
  const toTick = (position, halfLength) => [toPoint(position, -halfLength), toPoint(position, halfLength)];
  const [low, q1, median, q3, high] = positions;
  for (const [quartile, whisker] of [[q1, low], [q3, high]]) {
    drawLine(ctx, colour, 1.8, [toPoint(quartile), toPoint(whisker)]);
    drawLine(ctx, colour, 1.8, toTick(whisker, halfWidth * 0.6));
  }
  drawPolygon(ctx, [...toTick(q1, halfWidth), ...toTick(q3, -halfWidth)], `${colour}44`, colour, 1.8);
  drawLine(ctx, colour, 2.6, toTick(median, halfWidth));
  for (const fence of fences) drawLine(ctx, theme.foreground, 1.3, toTick(fence, halfWidth * 1.45), 0.75, [2, 3]);
}
