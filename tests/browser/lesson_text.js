// Records the bounding box of each text drawn on a canvas, so that a test can detect overlapping or clipped text.
{
  const contextPrototype = CanvasRenderingContext2D.prototype;
  const { fillText, clearRect } = contextPrototype;
  contextPrototype.clearRect = function (...rectangle) {
    this.canvas.textBoxes = [];
    clearRect.apply(this, rectangle);
  };
  contextPrototype.fillText = function (text, x, y) {
    const metrics = this.measureText(text), matrix = this.getTransform();
    const a = matrix.transformPoint({ x: x - metrics.actualBoundingBoxLeft, y: y - metrics.actualBoundingBoxAscent });
    const b = matrix.transformPoint({ x: x + metrics.actualBoundingBoxRight, y: y + metrics.actualBoundingBoxDescent });
    const [left, right, top, bottom] = [Math.min(a.x, b.x), Math.max(a.x, b.x), Math.min(a.y, b.y), Math.max(a.y, b.y)];
    if (text) this.canvas.textBoxes?.push({ text, left, right, top, bottom });
    fillText.call(this, text, x, y);
  };

  const isClipped = (box, { width, height }) =>
    box.left < -1 || box.top < -1 || box.right > width + 1 || box.bottom > height + 1 || box.text.endsWith("…");
  const intersects = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

  const findCanvasDefects = (canvas) =>
    canvas.textBoxes.flatMap((box, index) => [
      ...(isClipped(box, canvas) ? [`clipped: ${box.text}`] : []),
      ...canvas.textBoxes
        .slice(0, index)
        .filter((other) => intersects(box, other))
        .filter((other) => !/^\d\d$/.test(box.text + other.text)) // the labels of two centres may overlap
        .map((other) => `overlap: ${box.text} / ${other.text}`),
    ]);

  // Returns the distinct defects over every combination of control values and frames. Only the first
  // `maxSliderValues` values of a slider are visited.
  globalThis.findTextDefects = (root, maxSliderValues = 40) => {
    const defects = new Set();
    const createValueSetters = (control) =>
      control.matches("input")
        ? Array.from({ length: Math.min(maxSliderValues, Number(control.max) + 1) }, (_, value) => () => {
            control.value = value;
            control.dispatchEvent(new Event("input"));
          })
        : [...control.children].map((button) => () => button.click());
    function visitCombinations(controlIndex) {
      const control = [
        ...root.querySelectorAll(".choices:enabled :is(input, .options)"),
        ...root.querySelectorAll(".timeline input"),
      ][controlIndex];
      if (control) {
        for (const setValue of createValueSetters(control)) {
          setValue();
          visitCombinations(controlIndex + 1);
        }
        return;
      }
      const canvases = [...root.querySelectorAll("canvas")];
      if (!canvases.length) defects.add("no canvas");
      for (const defect of canvases.flatMap(findCanvasDefects)) defects.add(defect);
    }
    visitCombinations(0);
    return [...defects];
  };
}
