// One lesson: the question, the picture, its controls and the explanation. It needs no server.

import { addElement, createComponent, setPressedButton } from "../../views/web/elements.js";
import { renderEmphasis } from "./emphasis.js";
import { showPicture } from "./picture.js";
import { deserialiseLesson } from "./serialisation.js";

const SKIPPED = -1, SLIDER_TRANSITION_MS = 160;
const progressByLesson = new Map(); // lesson key -> { answerIndex, optionIndices }

function addOptionButtons(parent, titles, onSelect) {
  return titles.map((title, index) => addElement(parent, "button", "", title, { onclick: () => onSelect(index) }));
}

// Returns a function that shows an answer index, which may also be SKIPPED, or null if unanswered.
function buildQuestion(root, { question, answers }, onAnswer) {
  const container = addElement(root, "div", "question");
  addElement(container, "p", "prompt", question);
  const row = addElement(container, "div", "line");
  const group = addElement(row, "div", "options", "", { role: "group", ariaLabel: "Your prediction" });
  const buttons = addOptionButtons(group, answers.map(({ text }) => text), onAnswer);
  const feedback = addElement(row, "p", "feedback", "", { ariaLive: "polite" });
  const skipButton = addElement(row, "button", "skip");
  return (answerIndex) => {
    const isAnswered = answerIndex !== null;
    setPressedButton(buttons, answerIndex);
    skipButton.textContent = isAnswered ? "Ask again" : "Just show me";
    skipButton.onclick = () => onAnswer(isAnswered ? null : SKIPPED);
    const answer = answers[answerIndex] ?? answers.find(({ right }) => right);
    const result = answerIndex === SKIPPED ? answer.text : answer.right ? "Yes" : "No";
    feedback.dataset.result = isAnswered ? result : "unanswered";
    renderEmphasis(feedback, isAnswered ? `**${result}.** ${answer.feedback}` : "Predict first.");
  };
}

// This and `buildButtonGroup` return a function that shows the selected option index.
function buildSlider(fieldset, { label, options }, onSelect) {
  const valueLabel = addElement(fieldset.firstChild, "b");
  const input = addElement(fieldset, "input", "", "", { type: "range", max: options.length - 1, ariaLabel: label });
  input.oninput = () => onSelect(input.valueAsNumber, SLIDER_TRANSITION_MS);
  return (optionIndex) => {
    input.value = optionIndex;
    input.ariaValueText = valueLabel.textContent = options[optionIndex];
  };
}

function buildButtonGroup(fieldset, { options }, onSelect) {
  const buttons = addOptionButtons(addElement(fieldset, "div", "options"), options, onSelect);
  return (optionIndex) => setPressedButton(buttons, optionIndex);
}

function buildControls(root, controls, onSelect) {
  const container = addElement(root, "fieldset", "choices");
  const updaters = controls.map((control, controlIndex) => {
    const fieldset = addElement(container, "fieldset", control.slider ? "slider" : "");
    addElement(fieldset, "legend", "", control.label);
    const buildControl = control.slider ? buildSlider : buildButtonGroup;
    return buildControl(fieldset, control, (...args) => onSelect(controlIndex, ...args));
  });
  return (optionIndices, isEnabled) => {
    container.disabled = !isEnabled; // before the question is answered, the controls would reveal the answer
    for (const [index, updateControl] of updaters.entries()) updateControl(optionIndices[index]);
  };
}

function buildLesson({ root, signal }, lesson, preferredValues) {
  const resolveIndices = (defaultKey) => lesson.controls.map((control) => {
    const preferredIndex = control.values.indexOf(preferredValues[control.name]);
    return preferredIndex >= 0 ? preferredIndex : control[defaultKey];
  });
  const initialIndices = resolveIndices("initialIndex");
  let { answerIndex = null, optionIndices } = progressByLesson.get(lesson.key) ?? {}, disposePicture;

  const updateQuestion = buildQuestion(root, lesson, (index) => {
    [answerIndex, optionIndices] = [index, resolveIndices("questionIndex")];
    render();
  });
  const pictureHost = addElement(root, "div");
  const updateControls = buildControls(root, lesson.controls, (controlIndex, optionIndex, transitionMs) => {
    optionIndices[controlIndex] = optionIndex;
    render(transitionMs);
  });
  const explanation = addElement(root, "p", "explanation", "", { ariaLive: "polite" });
  addElement(root, "p", "method-note", lesson.methodNote);

  function render(transitionMs) {
    const state = answerIndex === null ? null : lesson.getState(optionIndices);
    progressByLesson.set(lesson.key, { answerIndex, optionIndices });
    updateQuestion(answerIndex);
    updateControls(state ? optionIndices : initialIndices, Boolean(state));
    renderEmphasis(explanation, state ? `**${lesson.claim}** ${state.explanation}` : "");
    disposePicture = showPicture(pictureHost, state?.picture ?? lesson.initialPicture, transitionMs);
  }

  signal.addEventListener("abort", () => disposePicture());
  render();
}

/** Show the serialised lesson `packed`. `preferred` maps control names to defaults. Return a cleanup function. */
export function mount(host, { packed, preferred = {} }) {
  const component = createComponent(host, "rkm-lesson");
  deserialiseLesson(packed).then((lesson) => component.signal.aborted || buildLesson(component, lesson, preferred));
  return component.dispose;
}
