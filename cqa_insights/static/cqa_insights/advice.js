// Shows advice on a draft when its author pauses. It changes no field, and shows no errors.
const DEBOUNCE_MS = 600;
const RETRY_DELAY_MS = 2000;
const MAX_ATTEMPTS = 4;
const MIN_CHARACTERS = 15;
const MAX_TITLE = 500;
const MAX_BODY = 10_000;
const NARROW_SCREEN = matchMedia("(max-width: 52rem)");

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// By code point, so that an emoji is never cut in half.
const readField = (field, length) => [...(field?.value ?? "")].slice(0, length).join("");

function watchDraft(container) {
  const title = document.getElementById(container.dataset.title);
  const body = document.getElementById(container.dataset.body);
  // With a margin, since requests do not reach the server's throttle evenly spaced.
  const minIntervalMs = (1.1 * 60_000) / Number(container.dataset.perMinute || 120);
  let controller = new AbortController();
  let nextSendAt = 0;

  // Retries after a network error, a 429 or a 5xx. Throws once `signal` is aborted.
  async function fetchJson(url, signal, options) {
    const headers = {
      Accept: "application/json",
      "Content-Type": "application/json",
      [container.dataset.csrfHeader]: container.dataset.csrfToken,
    };
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      signal.throwIfAborted();
      const response = await fetch(url, { headers, ...options }).catch(() => null);
      if (response?.ok) return response.json();
      if (response && response.status !== 429 && response.status < 500) break;
      const delayMs = 1000 * Number(response?.headers.get("Retry-After")) || attempt * RETRY_DELAY_MS;
      nextSendAt = Math.max(nextSendAt, Date.now() + delayMs);
      await sleep(delayMs);
    }
    return {};
  }

  async function fetchAdvice(signal) {
    await sleep(Math.max(DEBOUNCE_MS, nextSendAt - Date.now()));
    signal.throwIfAborted();
    const draft = { title: readField(title, MAX_TITLE), body: readField(body, MAX_BODY) };
    if ((draft.title + draft.body).trim().length < MIN_CHARACTERS) return {};

    const startedAt = Date.now();
    nextSendAt = startedAt + minIntervalMs;
    const options = { method: "POST", body: JSON.stringify(draft) };
    let advice = await fetchJson(container.dataset.url, signal, options);
    for (let pollMs = 150; advice.state === "waiting"; pollMs *= 1.25) {
      await sleep(pollMs);
      advice = await fetchJson(`${container.dataset.url}${advice.id}/`, signal);
    }
    signal.throwIfAborted();
    return advice;
  }

  function updateAdvice() {
    controller.abort();
    controller = new AbortController();
    fetchAdvice(controller.signal).then((advice) => renderAdvice(container, advice), () => {});
  }

  for (const field of [title, body]) field?.addEventListener("input", updateAdvice);
  // The fields may be filled without an input event: after Back, or when the form had errors.
  addEventListener("pageshow", updateAdvice);
  updateAdvice();
  if (title && body) moveOnNarrowScreens(container, title, body);
}

// A sidebar is below the fold on a phone, so there the advice goes between the two fields.
function moveOnNarrowScreens(container, title, body) {
  if (title.form?.contains(container)) return; // the site has chosen its position
  let titleRow = title;
  while (!titleRow.parentElement.contains(body)) titleRow = titleRow.parentElement;
  const placeholder = document.createComment("cqa-advice");
  container.before(placeholder);
  const moveBox = () => {
    (NARROW_SCREEN.matches ? titleRow : placeholder).after(container);
    container.classList.toggle("cqa-advice-inline", NARROW_SCREEN.matches);
  };
  NARROW_SCREEN.addEventListener("change", moveBox);
  moveBox();
}

function renderAdvice(container, advice) {
  for (const section of container.querySelectorAll("[data-list]")) {
    const rows = advice[section.dataset.list] ?? [];
    section.querySelector("ul").replaceChildren(...rows.map((row) => createListItem(container, row)));
    section.hidden = rows.length === 0;
  }
}

function createListItem(container, { title, message, url, closed }) {
  const create = (name, properties) => Object.assign(document.createElement(name), properties);
  const item = create("li", { dir: "auto" });
  // A link opens in a new tab, so that the draft is not lost.
  item.append(url ? create("a", { href: url, target: "_blank", textContent: title }) : (title ?? message));
  const textContent = container.dataset.closedLabel ?? "Closed";
  if (closed) item.append(" ", create("span", { className: "cqa-badge cqa-closed", textContent }));
  return item;
}

document.querySelectorAll(".cqa-advice").forEach(watchDraft);
