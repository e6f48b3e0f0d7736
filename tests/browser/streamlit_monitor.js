// Defines `waitUntilIdle()`, and exposes Streamlit's WebSocket as `streamlitSocket`.
//
// The DOM alone cannot show that the app is idle: it reads "notRunning" until the server has answered a request.
//
// A run's elements are delivered together when it ends. Otherwise a busy server spaces them out, and React renders the
// page again for each few. A test that acts during a run sets `streamlitSocket.batchesDeltas` to false.
{
  // Field numbers in Streamlit's BackMsg.proto and ForwardMsg.proto.
  const BACK_MSG = { rerunScript: 11, fileUrlsRequest: 16, appHeartbeat: 17 };
  const FORWARD_MSG = { newSession: 4, delta: 5, scriptFinished: 6, refHash: 11, heartbeatAck: 26 };
  const FINISHED_EARLY_FOR_RERUN = 2;
  const HEARTBEAT_MESSAGE = Uint8Array.of(0x80 | (BACK_MSG.appHeartbeat << 3), 1, 1);
  const MAX_DEBOUNCE_MS = 250; // a longer timer, such as a toast's, does not count as pending work
  const POLL_INTERVAL_MS = 30;

  let runState = "requested"; // then "running", "finished" and "acknowledged"
  let isUploading = false;
  const pendingTimers = new Set();

  // Returns the top-level fields of a protobuf message: number => varint value, or byte length.
  function parseFields(data) {
    const bytes = data instanceof ArrayBuffer ? new Uint8Array(data) : data;
    const fields = new Map();
    let offset = 0;
    function readVarint() {
      let value = 0;
      for (let factor = 1; ; factor *= 128) {
        const byte = bytes[offset++];
        value += (byte & 127) * factor;
        if (!(byte & 128)) return value;
      }
    }
    while (offset < bytes.length) {
      const tag = readVarint();
      const value = readVarint();
      if (tag % 8 === 2) offset += value;
      fields.set(tag >> 3, value);
    }
    return fields;
  }

  globalThis.WebSocket = class extends WebSocket {
    batchesDeltas = true;
    #heldMessages = [];

    constructor(...args) {
      super(...args);
      globalThis.streamlitSocket = this;
      runState = "requested";
      this.addEventListener("message", (event) => {
        if (!event.isTrusted) return; // a held message that is being delivered
        const fields = parseFields(event.data);
        this.#updateRunState(fields);
        if (this.batchesDeltas && (fields.has(FORWARD_MSG.delta) || fields.has(FORWARD_MSG.refHash))) {
          event.stopImmediatePropagation();
          this.#heldMessages.push(event.data);
        } else {
          for (const data of this.#heldMessages.splice(0)) this.dispatchEvent(new MessageEvent("message", { data }));
        }
      });
    }

    send(data) {
      const fields = parseFields(data);
      if (fields.has(BACK_MSG.fileUrlsRequest)) isUploading = true;
      if (fields.has(BACK_MSG.rerunScript)) [runState, isUploading] = ["requested", false];
      super.send(data);
    }

    #updateRunState(fields) {
      const finishStatus = fields.get(FORWARD_MSG.scriptFinished);
      if (fields.has(FORWARD_MSG.newSession)) {
        runState = "running";
      } else if (runState === "running" && finishStatus !== undefined && finishStatus !== FINISHED_EARLY_FOR_RERUN) {
        // This run may answer an earlier request than the last one. The server handles messages in order, so it starts
        // the last one's run before it acknowledges a heartbeat.
        runState = "finished";
        super.send(HEARTBEAT_MESSAGE);
      } else if (runState === "finished" && fields.has(FORWARD_MSG.heartbeatAck)) {
        runState = "acknowledged";
      }
    }
  };

  // Widgets debounce their requests, and the data grid its layout.
  const { setTimeout, clearTimeout } = globalThis;
  globalThis.setTimeout = (callback, delayMs = 0, ...args) => {
    const timer = setTimeout(() => {
      pendingTimers.delete(timer);
      callback(...args);
    }, delayMs);
    if (delayMs <= MAX_DEBOUNCE_MS) pendingTimers.add(timer);
    return timer;
  };
  globalThis.clearTimeout = (timer) => {
    pendingTimers.delete(timer);
    clearTimeout(timer);
  };

  const isIdle = () =>
    runState === "acknowledged" &&
    !isUploading &&
    !pendingTimers.size &&
    document.querySelector("[data-test-script-state=notRunning] :is(h1, [data-testid=stException])") &&
    !document.querySelector("[data-testid=stSkeleton]"); // an element whose script is still loading

  // A background task runs after React has committed its updates, and a frame runs the resize observers.
  globalThis.waitUntilIdle = async () => {
    do {
      while (!isIdle()) await scheduler.postTask(() => {}, { delay: POLL_INTERVAL_MS });
      await new Promise(requestAnimationFrame);
      await scheduler.postTask(() => {}, { priority: "background" });
    } while (!isIdle());
    return true;
  };
}
