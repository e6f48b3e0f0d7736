// Saves the file that the server builds after a click, and retries the click on a timeout. A click is
// lost if the server has restarted, or if the next script run removes the file before it is saved.

const POLL_INTERVAL_MS = 50;
const IDLE_TIMEOUT_MS = 3000;
const MAX_RETRIES = 2;

const findElement = (selector) => document.querySelector(selector);
// Streamlit gives a container with the key "PREFIX-SUFFIX" the class "st-key-PREFIX-SUFFIX".
const getKeySuffix = (container, prefix) => container?.className.match(`st-key-${prefix}-(\\S+)`)[1];

async function saveWhenReady(key, isLatestClick) {
  const findFileContainer = () => findElement(`[class*="st-key-ready-${key}--"]`);
  const staleFileId = getKeySuffix(findFileContainer(), "ready"); // it may be for other settings
  let [idleMs, retriesLeft] = [0, MAX_RETRIES];
  while (retriesLeft >= 0) {
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    if (!isLatestClick()) return;
    const container = findFileContainer();
    const newContainer = getKeySuffix(container, "ready") === staleFileId ? null : container;
    const saveButton = newContainer?.querySelector("button");
    if (saveButton) {
      saveButton.click();
      return;
    }
    const button = findElement(`.st-key-download-${key} button`);
    const isBusy = newContainer || button?.disabled || !findElement('[data-test-script-state="notRunning"]');
    idleMs = isBusy ? 0 : idleMs + POLL_INTERVAL_MS;
    if (idleMs >= IDLE_TIMEOUT_MS) {
      if (!button || findElement(`.st-key-failed-${key}`)) return; // the page displays the error
      if (retriesLeft > 0) button.click();
      [idleMs, retriesLeft] = [0, retriesLeft - 1];
    }
  }
}

export default function watchDownloads() {
  if (document.body.dataset.watchingDownloads) return;
  document.body.dataset.watchingDownloads = "yes";
  const latestClicks = new Map();
  const handleClick = (event) => {
    const key = getKeySuffix(event.target.closest('[class*="st-key-download-"]'), "download");
    if (!key || !event.target.closest("button:enabled")) return;
    if (!event.isTrusted && latestClicks.has(key)) return; // a retry by saveWhenReady
    latestClicks.set(key, event);
    const isLatestClick = () => latestClicks.get(key) === event;
    saveWhenReady(key, isLatestClick).then(() => isLatestClick() && latestClicks.delete(key));
  };
  document.addEventListener("click", handleClick, true);
}
