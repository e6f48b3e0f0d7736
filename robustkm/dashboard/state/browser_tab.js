// The client side of the handshake in browser_tab.py, and deduplication of history entries.

const STORAGE_KEY = "robustkm"; // also the cookie's name

export default ({ data, setTriggerValue }) => {
  patchPushState();
  const storedState = loadStoredState();
  const hasOtherToken = storedState && storedState.token !== data.state.token;
  const needsHandshake = !data.handshakeDone && (data.handshakeRequestTime || hasOtherToken);
  if (needsHandshake) setTriggerValue("handshake", storedState ?? {});
  else saveState(data.state);
};

// sessionStorage can be blocked or full. The tab then works, but is not identified after a reload.
function loadStoredState() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return null;
  }
}

function saveState(state) {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(state));
    // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS
    document.cookie = `${STORAGE_KEY}=1; path=/; SameSite=Lax`;
  } catch {}
}

// Push at most one history entry for each user action. Streamlit would push one for a new page,
// without the query, and another each time that the query is written, in either order.
function patchPushState() {
  if (Object.hasOwn(history, "pushState")) return;
  let hasUserAction = navigator.userActivation?.isActive;
  for (const type of ["pointerup", "keydown", "click", "change", "drop"]) {
    addEventListener(type, () => (hasUserAction = true), true);
  }
  addEventListener("popstate", () => (hasUserAction = false));
  history.pushState = (state, title, url) => {
    const nextUrl = new URL(url, location.href);
    if (nextUrl.pathname !== location.pathname) nextUrl.search ||= location.search;
    const method = hasUserAction ? "pushState" : "replaceState";
    History.prototype[method].call(history, state, title, nextUrl);
    hasUserAction = false;
  };
}
