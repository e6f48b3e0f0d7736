/** Decode the output of serialisation.py. The result's `getState(optionIndices)` looks up a precomputed state. */
export async function deserialiseLesson(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const [lesson, parts] = await new Response(stream).json();
  const decodeMark = ([positionsIndex, styleIndex]) => ({ ...parts[positionsIndex], ...parts[styleIndex] });
  const decodePanel = ({ x, y, marks, ...rest }) =>
    ({ ...rest, x: parts[x], y: parts[y], marks: marks.map(decodeMark) });
  const decodeFrame = ({ caption, panels }) => ({ caption, panels: panels.map(decodePanel) });
  const decodePicture = (picture) => ({ ...picture, frames: picture.frames.map(decodeFrame) });

  function getState(optionIndices) {
    const stateIndex = lesson.controls.reduce(
      (index, { options }, controlIndex) => index * options.length + optionIndices[controlIndex], 0);
    const [picture, explanation] = lesson.states[stateIndex];
    return { picture: decodePicture(picture), explanation };
  }

  return { ...lesson, initialPicture: decodePicture(lesson.initialPicture), getState };
}
