// Play, Back and Step buttons and a timeline, operated by pointer, keyboard or presentation remote.

import { clamp } from "./canvas.js";
import { addElement, createElement, setButtonIcon } from "./elements.js";
import { prefersReducedMotion } from "./theme.js";

const SPEEDS = [0.5, 1, 2, 4];
export const PAGE_KEY_OFFSETS = { PageUp: -1, PageDown: 1 }; // the keys that a presentation remote sends
const KEY_OFFSETS = { ...PAGE_KEY_OFFSETS, ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };
const INPUT_SELECTOR = "input, select, textarea, [role=slider], [role=radio], [role=tab]";

function buildControls(root, frames, { isDocked = false, hasSpeedSelect = false }) {
  const toolbar = createElement("div", { className: "controls" });
  toolbar.classList.toggle("docked", isDocked);
  if (frames.length > 1) root.prepend(toolbar);
  const playButton = addElement(toolbar, "button", "play");
  const backButton = setButtonIcon(addElement(toolbar, "button"), "back", "Back");
  const stepButton = setButtonIcon(addElement(toolbar, "button"), "step", "Step");
  const timeline = addElement(toolbar, "div", "timeline"), phaseButtons = addElement(timeline, "div", "options");
  const phases = [];
  frames.forEach(({ phase }, firstFrame) => {
    if (!phase) return;
    if (phases.at(-1)?.phase !== phase) {
      phases.push({ phase, firstFrame, frameCount: 0, button: addElement(phaseButtons, "button", "", phase) });
    }
    phases.at(-1).button.style.setProperty("--frames", ++phases.at(-1).frameCount);
  });
  const slider = createElement("input", { type: "range", max: frames.length - 1, ariaLabel: "Timeline" });
  if (phases.length < frames.length) timeline.append(slider);
  const speedSelect = createElement("select", { ariaLabel: "Speed", title: "Speed" });
  speedSelect.append(...SPEEDS.map((speed) => new Option(`${speed}×`, speed)));
  if (hasSpeedSelect) toolbar.append(speedSelect);
  return { toolbar, playButton, backButton, stepButton, phases, slider, speedSelect };
}

function isMostlyVisible(element) {
  const { top, bottom, height } = element.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0) > Math.min(height, innerHeight) / 2;
}

/**
 * Prepend a toolbar to a component, show `playback.frame`, and return the toolbar.
 * With a single frame there is one transition, and no toolbar or key handling.
 *   frames    [{ label, phase }]; consecutive frames of one `phase` share a button
 *   playback  { frame, isPlaying, speed }, updated in place so that a later stepper can resume
 *   options   showFrame(frame, previousFrame), called once per frame change; draw(t), called as `t` eases from 0 to 1;
 *             frameMs and transitionMs; hasSpeedSelect; isDocked, for a sticky toolbar on a narrow screen
 */
export function addStepper({ root, signal }, frames, playback, options) {
  const { showFrame, draw, frameMs = 1100, transitionMs = 770 } = options, lastFrame = frames.length - 1;
  const { toolbar, playButton, backButton, stepButton, phases, slider, speedSelect } =
    buildControls(root, frames, options);
  let animationId = 0, timerId = 0;
  playback.speed ??= 1;

  function cancelTimers() {
    cancelAnimationFrame(animationId);
    clearTimeout(timerId);
  }

  function animateTransition(startTime) {
    const elapsedMs = (performance.now() - startTime) * playback.speed;
    const t = prefersReducedMotion() ? 1 : clamp(elapsedMs / transitionMs, 0, 1);
    draw(t * t * (3 - 2 * t));
    if (t < 1) animationId = requestAnimationFrame(() => animateTransition(startTime));
  }

  function goToFrame(targetFrame, isPlaying = false) {
    const previousFrame = playback.frame, frame = clamp(targetFrame, 0, lastFrame);
    Object.assign(playback, { frame, isPlaying: isPlaying && frame < lastFrame });
    playback.hasMoved ||= frame !== previousFrame;
    root.dataset.frame = slider.value = frame;
    slider.ariaValueText = frames[frame].label ?? null;
    speedSelect.value = playback.speed;
    // `disabled` would remove the keyboard focus.
    backButton.ariaDisabled = frame === 0;
    stepButton.ariaDisabled = frame === lastFrame;
    const action = playback.isPlaying ? "Pause" : "Play";
    setButtonIcon(playButton, action.toLowerCase(), action, action);
    for (const { firstFrame, frameCount, button } of phases) {
      button.ariaPressed = firstFrame <= frame && frame < firstFrame + frameCount;
    }
    cancelTimers();
    showFrame(frame, previousFrame);
    if (draw) animateTransition(performance.now());
    if (playback.isPlaying) timerId = setTimeout(() => goToFrame(frame + 1, true), frameMs / playback.speed);
  }

  function togglePlayback() {
    if (playback.isPlaying) goToFrame(playback.frame);
    else goToFrame(playback.frame === lastFrame ? 0 : playback.frame + 1, true);
  }

  // Keys work without focus, because a presentation remote cannot click. Past either end they scroll the page,
  // except that a stepper that opened on its last frame restarts.
  function handleKeyDown(event, hasFocus) {
    const target = event.composedPath()[0], offset = KEY_OFFSETS[event.key];
    if (!lastFrame || event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey) return;
    if (target.matches(event.key in PAGE_KEY_OFFSETS ? "textarea" : INPUT_SELECTOR)) return;
    if (event.key === " " && target === root) togglePlayback();
    else if (!offset || !(hasFocus || (Number.isFinite(offset) && isMostlyVisible(root)))) return;
    else if (offset === 1 && playback.frame === lastFrame && !playback.hasMoved) goToFrame(0);
    else if (clamp(playback.frame + offset, 0, lastFrame) !== playback.frame) goToFrame(playback.frame + offset);
    else if (!hasFocus) return;
    event.preventDefault();
  }

  playButton.onclick = togglePlayback;
  backButton.onclick = () => goToFrame(playback.frame - 1);
  stepButton.onclick = () => goToFrame(playback.frame + 1);
  slider.oninput = () => goToFrame(slider.valueAsNumber);
  speedSelect.onchange = () => (playback.speed = Number(speedSelect.value));
  for (const { firstFrame, button } of phases) button.onclick = () => goToFrame(firstFrame);
  root.tabIndex = -1;
  root.addEventListener("keydown", (event) => handleKeyDown(event, true), { signal });
  // In a long document, Page Down must scroll until the component has the focus.
  if (!root.closest("[data-keys=on-focus]")) {
    document.addEventListener("keydown", (event) => handleKeyDown(event, false), { signal });
  }
  signal.addEventListener("abort", cancelTimers);
  goToFrame(playback.frame, playback.isPlaying);
  return toolbar;
}
