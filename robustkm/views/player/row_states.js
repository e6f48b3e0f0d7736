// A row's state is one byte, as side.py encodes it: six bits for the cluster, and two flags.
export const CLUSTER_MASK = 63, CELLWISE_OUTLIER_FLAG = 64, OUTLIER_ROW_FLAG = 128;

/** Return a "column: value" line for each tooltip column of `row`. */
export const formatRowValues = (scene, row) =>
  scene.tooltipColumns.map(({ name, values }) => `${name}: ${values[row]}`);

/** Return the { clusterTitles, colours } of `view`, whose `grouping` overrides them before the first step. */
export const getClusterLegend = (side, view) => side[view.grouping] ?? side;
