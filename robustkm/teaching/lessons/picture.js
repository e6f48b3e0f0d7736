// The panels of a lesson's picture, with a stepper if it has several frames.

import { addElement, createComponent } from "../../views/web/elements.js";
import { addLegend } from "../../views/web/legend.js";
import { addStepper } from "../../views/web/stepper.js";
import { observeTheme, readTheme } from "../../views/web/theme.js";
import { renderEmphasis } from "./emphasis.js";
import { drawPanel } from "./panel.js";

const FRAME_MS = 1500;

function buildPanelElements(root, panels) {
  const container = addElement(root, "div", "panels");
  return panels.map(({ title, width, height }) => {
    const section = addElement(container, "section", "side"), header = addElement(section, "header");
    section.style.cssText = `flex: ${width} 1 ${Math.max(17, width * 15)}em; --height: ${height}em`;
    addElement(header, "h3", "", title);
    const note = addElement(header, "b", "finding");
    const canvas = addElement(addElement(section, "div", "plot"), "canvas", "", "", { role: "img" });
    return { section, note, canvas };
  });
}

/** Show `picture`, with a transition from the previous picture in `host`. Return a cleanup function. */
export function showPicture(host, { frames, legend, autoplay }, transitionMs) {
  const component = createComponent(host, "rkm-picture"), { root, state } = component;
  const elements = buildPanelElements(root, frames[0].panels);
  const caption = addElement(root, "p", "said", "", { ariaLive: "polite" });
  if (legend.length) addLegend(root, legend);
  let previousPanels = null, progress = 1;

  function draw(t = progress) {
    const theme = readTheme(root, 1);
    progress = previousPanels ? t : 1;
    state.panels.forEach((panel, index) => {
      const centres = drawPanel(elements[index].canvas, theme, panel, previousPanels?.[index], progress);
      elements[index].section.dataset.centres = JSON.stringify(centres); // for browser tests
    });
  }

  function showFrame(frame) {
    [previousPanels, state.panels] = [state.panels, frames[frame].panels];
    state.panels.forEach(({ title, note, marks }, index) => {
      elements[index].note.textContent = note;
      elements[index].canvas.ariaLabel = [title, note, ...marks.map((mark) => mark.text)].filter(Boolean).join(". ");
    });
    renderEmphasis(caption, frames[frame].caption);
  }

  const options = { showFrame, draw, transitionMs, frameMs: FRAME_MS };
  addStepper(component, frames, { frame: 0, isPlaying: autoplay }, options).append(caption);
  observeTheme(component, draw);
  return component.dispose;
}
