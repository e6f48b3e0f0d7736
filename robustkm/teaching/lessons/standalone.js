// The shell of the standalone lessons file: a title, navigation, and the page that the URL fragment names.

import { addElement, createComponent } from "../../views/web/elements.js";
import { PAGE_KEY_OFFSETS } from "../../views/web/stepper.js";
import { mount as mountFigure } from "../figure2/figure.js";
import { mount as mountLesson } from "./lesson.js";

/** Show `pages`, each a lesson or the figure, one at a time. Return a cleanup function. */
export function mount(host, pages) {
  const { root, signal, dispose } = createComponent(host, "rkm-file");
  const header = addElement(root, "header"), pageHost = addElement(root, "div");
  const title = addElement(header, "h1"), navigation = addElement(header, "nav", "controls");
  const pageSelect = addElement(navigation, "select", "", "", { ariaLabel: "Lesson" });
  pageSelect.append(...pages.map((page) => new Option(page.title, page.key)));
  const previousButton = addElement(navigation, "button", "", "←", { ariaLabel: "Previous" });
  addElement(previousButton, "span", "", "Previous");
  const nextButton = addElement(navigation, "button", "", "", { ariaLabel: "Next" });
  addElement(nextButton, "span", "", "Next").after("→");
  let currentPage, disposePage;

  // This does not wait for `hashchange`, because a sandboxed iframe may forbid the navigation.
  function navigateTo(pageIndex) {
    if (!pages[pageIndex]) return;
    showPage(pageIndex);
    location.hash = pages[pageIndex].key;
  }

  function showPageFromUrl() {
    const fragment = location.hash.slice(1);
    showPage(Math.max(0, pages.findIndex(({ key }, index) => [key, String(index + 1)].includes(fragment))));
  }

  function showPage(pageIndex) {
    const page = pages[pageIndex];
    if (page === currentPage) return;
    currentPage = page;
    document.title = title.textContent = page.title;
    pageSelect.selectedIndex = pageIndex;
    previousButton.ariaDisabled = pageIndex === 0;
    nextButton.ariaDisabled = pageIndex === pages.length - 1;
    disposePage?.();
    disposePage = page.scene ? mountFigure(pageHost, page.scene) : mountLesson(pageHost, page);
  }

  // On a focused select, Page Up and Page Down would change the lesson. This listener is on the window, so it runs
  // after the stepper's.
  function scrollOnPageKey(event) {
    const direction = PAGE_KEY_OFFSETS[event.key];
    if (!direction || event.defaultPrevented || event.composedPath()[0] !== pageSelect) return;
    event.preventDefault();
    scrollBy(0, 0.9 * innerHeight * direction);
  }

  previousButton.onclick = () => navigateTo(pages.indexOf(currentPage) - 1);
  nextButton.onclick = () => navigateTo(pages.indexOf(currentPage) + 1);
  pageSelect.onchange = () => navigateTo(pageSelect.selectedIndex);
  addEventListener("keydown", scrollOnPageKey, { signal });
  addEventListener("hashchange", showPageFromUrl, { signal });
  showPageFromUrl();
  return dispose;
}
