// Pre-filter limits and cluster covariances. An ellipse is [x, y, a, b, c], as viewport.py defines it.

import { drawLine, drawPolygon, lerp } from "../web/canvas.js";
import { getClusterLegend } from "./row_states.js";

const ANGLES = Array.from({ length: 65 }, (_, index) => (index * Math.PI) / 32);
const UNIT_CIRCLE = ANGLES.map((angle) => [Math.cos(angle), Math.sin(angle)]);

/** Draw the ellipses at progress `t` between the views `from` and `to`. A new ellipse grows from its centre. */
export function drawEllipses(ctx, theme, side, { from, to, t }, { left, right, top, bottom }) {
  const view = side.views[to], isPrefilter = view.grouping === "rough", key = isPrefilter ? "limits" : "covariances";
  if (!view[key]?.length) return;
  const { colours } = getClusterLegend(side, view);
  ctx.save();
  ctx.beginPath();
  ctx.rect(left, top, right - left, bottom - top);
  ctx.clip();
  view[key].forEach((ellipse, cluster) => {
    const previous = side.views[from][key]?.[cluster] ?? [ellipse[0], ellipse[1], 0, 0, 0];
    const [x, y, a, b, c] = ellipse.map((value, index) => lerp(previous[index], value, t));
    const outline = UNIT_CIRCLE.map(([u, v]) =>
      [lerp(left, right, x + a * u + b * v), lerp(bottom, top, y + b * u + c * v)]);
    // A halo in the background colour keeps the outline visible over points of its own colour.
    drawPolygon(ctx, outline, `${colours[cluster]}14`, theme.background, isPrefilter ? 0.01 : 4 * theme.scale);
    drawLine(ctx, colours[cluster], 2 * theme.scale, outline, 1, isPrefilter ? [7, 6] : []);
  });
  ctx.restore();
}
