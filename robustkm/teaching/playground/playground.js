// The browser owns the board and moves points immediately; the server clusters each board that it receives.
// Only one request is in flight at a time, because a stream of them would starve the server's reruns. Each has a
// sequence number, `turn`, which the server echoes in the scene as an acknowledgement.

import { clamp, findNearestPoint, lerp } from "../../views/web/canvas.js";
import { createComponent } from "../../views/web/elements.js";
import { observeTheme, prefersReducedMotion, readTheme } from "../../views/web/theme.js";
import { drawBoard, isOnBoard } from "./board.js";
import { buildElements, updateControls, updatePanel } from "./controls.js";

const RETRY_MS = 3000, EASING_MS = 70, MAX_UNDO_STEPS = 200, TOUCH_RADIUS = 18;
const playgroundsByHost = new WeakMap();
// At module scope, so that Undo still works after navigation to another page.
let undoStack = [];

// Returns `board` with `k` initial centres. A new one is put at the point farthest from the existing ones.
function resizeStarts(board, k) {
  const starts = board.starts.slice(0, k);
  const getMinDistance = ([x, y]) => Math.min(...starts.map((start) => Math.hypot(start[0] - x, start[1] - y)));
  while (starts.length < k) {
    const [x, y] = board.points.reduce((best, point) => (getMinDistance(point) > getMinDistance(best) ? point : best));
    starts.push([x, y > 5 ? y - 5 : y + 5]); // offset, so that both can be dragged
  }
  return { ...board, starts };
}

const findPreset = (scene, board) => scene.presets.find((preset) => preset.board.preset === board.preset);

// A selection is { field, index }, and refers to `board[field][index]`.
function getDefaultSelection(scene, board) {
  const { highlightedStart } = findPreset(scene, board);
  return highlightedStart !== null && highlightedStart < board.starts.length
    ? { field: "starts", index: highlightedStart }
    : { field: "points", index: board.points.length - 1 };
}

function createPlayground(host, initialScene) {
  let scene = initialScene;
  const component = createComponent(host, "rkm-playground"), { root } = component;
  const elements = buildElements(root, scene);
  const state = {
    board: scene.board,
    selection: getDefaultSelection(scene, scene.board),
    isDragging: false,
    uneditedBoard: undoStack.length ? null : scene.board,
  };
  let sendEdit, sequenceNumber = scene.turn, sentBoard = state.board, retryTimerId = 0;
  let animationId = 0, lastDrawTime = 0;
  const isSynchronised = () => scene.turn === sequenceNumber && sentBoard === state.board;
  root.tabIndex = -1;

  function draw(time) {
    const theme = readTheme(root), { points, starts, preset } = state.board;
    const t = prefersReducedMotion() ? 1 : 1 - Math.exp(-clamp(time - lastDrawTime, 1, 50) / EASING_MS);
    let isAnimating = false;
    elements.panels.forEach((panel, index) => {
      const side = scene.board.preset === preset ? scene.sides[index] : undefined;
      panel.centres = (side?.centres ?? []).map((centre, cluster) => centre.map((target, axis) => {
        const current = panel.centres[cluster]?.[axis] ?? target, isMoving = Math.abs(target - current) > 0.05;
        isAnimating ||= isMoving;
        return isMoving ? lerp(current, target, t) : target;
      }));
      panel.geometry = drawBoard(panel.canvas, scene, side, panel.centres, state, theme);
      // Pixel positions, for browser tests.
      for (const [key, positions] of Object.entries({ centres: panel.centres, points, starts })) {
        panel.element.dataset[key] = JSON.stringify(positions.map(panel.geometry.toPixels));
      }
    });
    root.dataset.settled = !isAnimating && isSynchronised();
    lastDrawTime = time;
    animationId = isAnimating ? requestAnimationFrame(draw) : 0;
  }
  const requestDraw = () => (animationId ||= requestAnimationFrame(draw));

  // Retries until acknowledged, because a rerun of the whole page can drop the message.
  function sendBoard() {
    sendEdit({ turn: sequenceNumber, board: sentBoard });
    retryTimerId = setTimeout(sendBoard, RETRY_MS);
  }

  function setBoard(board, selection = state.selection) {
    state.board = board;
    state.selection = board[selection.field][selection.index] ? selection : getDefaultSelection(scene, board);
    if (scene.turn === sequenceNumber) {
      clearTimeout(retryTimerId);
      if (board !== sentBoard) {
        [sequenceNumber, sentBoard] = [sequenceNumber + 1, board];
        sendBoard();
      }
    }
    if (!isSynchronised()) root.dataset.settled = false;
    updateControls(elements, scene, state, undoStack.length > 0);
    requestDraw();
  }

  const pushUndoState = () => (undoStack = [...undoStack.slice(-MAX_UNDO_STEPS), [state.board, state.selection]]);
  const undoEdit = () => undoStack.length && setBoard(...undoStack.pop());
  const snapToBoard = (point) =>
    point.map((value, axis) => Math.round(10 * clamp(value, 0, scene.limits.size[axis])) / 10);

  // A whole drag, of a point or a slider, is one undo step.
  function moveSelection(point) {
    if (!state.isDragging) pushUndoState();
    state.isDragging = true;
    const { field, index } = state.selection;
    setBoard({ ...state.board, [field]: state.board[field].with(index, snapToBoard(point)) });
  }

  function endDrag() {
    state.isDragging = false;
  }

  function addPoint(point) {
    const { points } = state.board;
    if (points.length >= scene.limits.points) return false;
    pushUndoState();
    setBoard({ ...state.board, points: [...points, snapToBoard(point)] }, { field: "points", index: points.length });
    return true;
  }

  function loadBoard(board) {
    pushUndoState();
    state.uneditedBoard = board;
    setBoard(board, getDefaultSelection(scene, board));
  }

  function addPointerHandlers(panel) {
    const { canvas } = panel, toBoardPoint = (event) => panel.geometry.toBoardUnits(event.offsetX, event.offsetY);
    const isOverBoard = (event) => toBoardPoint(event).every((value, axis) => isOnBoard(scene, value, axis));
    const findHandle = ({ offsetX, offsetY }, radius = canvas.clientWidth / 32) => {
      const { points, starts } = state.board;
      const index = findNearestPoint([...points, ...starts].map(panel.geometry.toPixels), offsetX, offsetY, radius);
      if (index === null) return null;
      return index < points.length ? { field: "points", index } : { field: "starts", index: index - points.length };
    };
    let touchTarget = null; // "handle" or "board"; null for a mouse
    canvas.onpointerdown = (event) => {
      if (event.button) return;
      const isTouch = event.pointerType !== "mouse", handle = findHandle(event, isTouch ? TOUCH_RADIUS : undefined);
      touchTarget = isTouch ? (handle ? "handle" : "board") : null;
      if (handle) setBoard(state.board, handle);
      else if (isTouch || !isOverBoard(event) || !addPoint(toBoardPoint(event))) return;
      state.isDragging = !handle;
      canvas.setPointerCapture(event.pointerId);
    };
    // A touch on a handle drags it. Elsewhere a swipe scrolls the page, and only a tap adds a point.
    const preventScroll = (event) => touchTarget === "handle" && event.preventDefault();
    canvas.addEventListener("touchstart", preventScroll, { passive: false });
    canvas.onclick = (event) => touchTarget === "board" && isOverBoard(event) && addPoint(toBoardPoint(event));
    canvas.onpointermove = (event) => {
      const isCaptured = canvas.hasPointerCapture(event.pointerId) && touchTarget !== "board";
      if (isCaptured) moveSelection(toBoardPoint(event));
      canvas.style.cursor = isCaptured ? "grabbing" : findHandle(event) ? "grab" : isOverBoard(event) ? "copy" : "";
    };
    canvas.onlostpointercapture = endDrag;
  }

  for (const panel of elements.panels) addPointerHandlers(panel);
  for (const [index, button] of elements.presetButtons.entries()) {
    button.onclick = () => loadBoard(scene.presets[index].board);
  }
  elements.undoButton.onclick = undoEdit;
  elements.resetButton.onclick = () => loadBoard(findPreset(scene, state.board).board);
  elements.addButton.onclick = () => addPoint(scene.limits.size.map((length) => length * (0.6 + 0.3 * Math.random())));
  elements.kSelect.onchange = () => {
    pushUndoState();
    setBoard(resizeStarts(state.board, Number(elements.kSelect.value)));
  };
  elements.pointSelect.onchange = () => {
    const [field, index] = elements.pointSelect.value.split(" ");
    setBoard(state.board, { field, index: Number(index) });
  };
  elements.sliders.forEach((slider, axis) => {
    slider.oninput = () => {
      const { field, index } = state.selection;
      moveSelection(state.board[field][index].with(axis, slider.valueAsNumber));
    };
    slider.onpointerup = slider.onkeyup = slider.onblur = endDrag;
  });
  root.onkeydown = (event) => {
    if (event.key === "z" && (event.ctrlKey || event.metaKey)) undoEdit();
  };

  observeTheme(component, requestDraw);
  return {
    update(nextScene, send) {
      [scene, sendEdit] = [nextScene, (edit) => send("edit", edit)];
      for (const [index, panel] of elements.panels.entries()) {
        updatePanel(panel, scene.titles[index], scene.sides[index], scene);
      }
      // History navigation has selected another preset.
      if (isSynchronised() && scene.board.preset !== state.board.preset) {
        sentBoard = scene.board;
        loadBoard(scene.board);
      }
      setBoard(state.board);
    },
    dispose() {
      cancelAnimationFrame(animationId);
      clearTimeout(retryTimerId);
      component.dispose();
      playgroundsByHost.delete(host);
    },
  };
}

/** Show `scene`. Later calls reuse the elements, so that a drag is not interrupted. Return a cleanup function. */
export function mount(host, scene, send) {
  if (!playgroundsByHost.has(host)) playgroundsByHost.set(host, createPlayground(host, scene));
  const playground = playgroundsByHost.get(host);
  playground.update(scene, send);
  return playground.dispose;
}
