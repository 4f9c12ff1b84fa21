// Submits the queue's form with fetch, and adds keyboard shortcuts. The page works without it.
"use strict";

const NOTICE_MS = 4000;
const LOCK_MS = 700; // after an update: longer than a double tap, shorter than reading a post
const query = (selector, root = document) => root.querySelector(selector);
const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const form = query("#queue");
const notices = query("#notices");
const confirmDialog = query("#confirm-dialog");
const undoButton = query("#last-undo");
const undoStack = undoButton.value ? [undoButton.value] : []; // this user's decisions, newest last
let requestQueue = Promise.resolve();
let lockTimer;
let lastSubmitter;
let isFetchBlocked = false;

const getCurrentRow = () => query(".row.current");
const getSelectedRows = () => queryAll(".row:has(.row-select:checked)");
const getCheckboxStates = () =>
  new Map(queryAll("[type=checkbox][name]", form).map((box) => [`[name=${box.name}][value="${box.value}"]`, box.checked]));

function focusRow(row) {
  row?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}

function moveFocus(step) {
  const rows = queryAll(".row");
  setLock(0);
  focusRow(getCurrentRow() ? rows[rows.indexOf(getCurrentRow()) + step] : rows[0]);
}

// While the form is locked, no button acts: the moderator has not yet read the post under the pointer or focus.
function setLock(duration) {
  clearTimeout(lockTimer);
  form.classList.toggle("locked", duration > 0);
  if (duration < Infinity) lockTimer = setTimeout(() => form.classList.remove("locked"), duration);
}

function updateBulkBar() {
  const rows = getSelectedRows();
  const inputs = rows.flatMap((row) => queryAll("[name=item]:is([type=hidden], :checked)", row));
  query("#bulk output").value = inputs.length;
  query("#select-all").checked = rows.length > 0 && rows.length === queryAll(".row-select").length;
  if (!rows.length) query("#bulk .reason").value = "";
}

function showNotices(elements) {
  notices.replaceChildren(...elements);
  for (const notice of queryAll(".success", notices)) setTimeout(() => notice.remove(), NOTICE_MS);
}

// Returns the parsed response, or null after showing an error.
async function postForm(data) {
  const headers = { "X-Requested-With": "fetch" };
  const options = { method: "POST", body: new URLSearchParams(data), headers, redirect: "manual" };
  let errorId = "#network-error";
  try {
    const response = await fetch(location.href, options);
    if (response.ok) return new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.type === "opaqueredirect" || response.status === 403) errorId = "#session-error";
  } catch {} // the notice below reports it
  if (!isFetchBlocked) showNotices([query(errorId).content.cloneNode(true)]);
  return null;
}

// Replaces only the rows in `page`, so no other row changes while it is being read.
function renderUpdate(page, targets, submittedStates) {
  const changedStates = [...getCheckboxStates()].filter(([key, checked]) => submittedStates.get(key) !== checked);
  const currentId = getCurrentRow()?.id;
  const elements = queryAll(".row, #bulk", page);
  for (const element of elements) document.getElementById(element.id)?.replaceWith(element);
  for (const row of targets.filter((target) => target.matches(".row"))) row.remove(); // no longer readable
  for (const [key, checked] of changedStates) for (const box of queryAll(key, form)) box.checked = checked;
  query("#pending-count").textContent = query("#pending-count", page).textContent;
  showNotices(queryAll("#notices > *", page));
  updateBulkBar();
  const undoValue = query("#last-undo", page).value;
  if (undoValue) undoStack.push(undoValue);
  if (!targets.length) focusRow(elements[0]);
  else if (currentId && !getCurrentRow()) {
    const next = query(`#${currentId}:has(.card), #${currentId} ~ .row:has(.card), [rel=next]`);
    focusRow(next ?? document.getElementById(currentId));
  }
}

// Requests run one at a time. `data` is the form as it was when the button was pressed.
function enqueueRequest(data, targets) {
  const states = getCheckboxStates();
  for (const target of targets) target.ariaBusy = "true";
  setLock(Infinity);
  requestQueue = requestQueue.then(async () => {
    if (data.get("undo") === "") data.set("undo", undoStack.pop() ?? "");
    const page = data.get("undo") === "" ? null : await postForm(data);
    const index = undoStack.indexOf(data.get("undo"));
    if (page && index >= 0) undoStack.splice(index, 1);
    for (const target of targets) target.ariaBusy = null;
    setLock(LOCK_MS);
    if (page?.querySelector("#confirm-form")) {
      confirmDialog.replaceChildren(query("#confirm-form", page));
      confirmDialog.showModal();
    } else if (page) renderUpdate(page, targets, states);
  });
}

function getTargets(data) {
  const scope = [...data.keys()].find((name) => name.startsWith("action-"))?.slice("action-".length);
  if (scope === "bulk") return [query("#bulk"), ...getSelectedRows()];
  return scope ? [query(`#row-${scope}`)] : [];
}

function toggleCheckboxes(boxes, checked = boxes.some((box) => !box.checked)) {
  for (const box of boxes) box.checked = checked;
  boxes[0]?.dispatchEvent(new Event("change", { bubbles: true }));
}

const SHORTCUTS = {
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  x: () => query(".row.current .row-select")?.click(),
  X: () => query("#select-all").click(),
  o: () => query(".row.current h2 a")?.click(),
  e: () => query(getSelectedRows().length ? "#bulk .reason" : ".row.current .reason")?.focus(),
  u: () => undoButton.click(),
  "/": () => query("[type=search]").focus(),
  "?": () => query("#shortcuts").showModal(),
};

document.addEventListener("keydown", (event) => {
  // A held key submits once. Only scrolling and moving between rows repeat.
  if (event.repeat && event.target.matches("button") && event.key === "Enter") event.preventDefault();
  if (event.ctrlKey || event.metaKey || event.altKey || query("dialog[open]")) return;
  if (event.target.matches("select, input:not([type=checkbox])")) {
    if (event.key === "Escape") focusRow(getCurrentRow() ?? query(".row"));
    return;
  }
  const scope = getSelectedRows().length && event.key !== "m" ? "#bulk" : ".row.current";
  const button = query(`${scope} button[data-shortcut="${CSS.escape(event.key)}"]`);
  const handler = Object.hasOwn(SHORTCUTS, event.key) ? SHORTCUTS[event.key] : button?.click.bind(button);
  if (!handler || !query("#use-shortcuts").checked) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(event.key)) handler();
});

document.addEventListener("submit", (event) => {
  const { target, submitter } = event;
  if (!target.matches("#queue, #confirm-form") || submitter.formMethod === "dialog") return;
  const data = new FormData(target, submitter);
  const targets = getTargets(data);
  const isBusy = targets.some((element) => element.ariaBusy);
  const isLocked = target === form && submitter !== undoButton && form.matches(".locked");
  if (isFetchBlocked && !isLocked) return;
  event.preventDefault();
  if (isLocked && !query("[aria-busy]")) setLock(LOCK_MS);
  if (isBusy || isLocked) return;
  if (submitter === undoButton) data.set("undo", ""); // resolved after the pending requests
  lastSubmitter = submitter;
  confirmDialog.close();
  enqueueRequest(data, targets);
});

// A Content-Security-Policy may forbid fetch. The browser then submits the form itself.
document.addEventListener("securitypolicyviolation", (event) => {
  if (event.effectiveDirective !== "connect-src" || event.disposition !== "enforce") return;
  if (!event.blockedURI.startsWith(location.origin + location.pathname) || isFetchBlocked) return;
  isFetchBlocked = true;
  showNotices([]);
  setLock(0);
  lastSubmitter?.click();
});

document.addEventListener("focusin", (event) => {
  const row = event.target.closest(".row");
  if (!row) return;
  getCurrentRow()?.classList.remove("current");
  row.classList.add("current");
});

document.addEventListener("click", ({ target }) => {
  if (target.matches(".toggle-all")) toggleCheckboxes(queryAll("[type=checkbox]", target.closest(".checkbox-group")));
  if (target.closest("#show-shortcuts")) SHORTCUTS["?"]();
  if (target.matches(".notice")) showNotices([]);
});

document.addEventListener("change", ({ target }) => {
  if (target.id === "select-all") toggleCheckboxes(queryAll(".row-select"), target.checked);
  if (target.id === "use-shortcuts") localStorage.setItem("cqa-keys", target.checked);
  // The server stores a cluster's checkboxes, so that they survive a reload too.
  if (target.matches("#queue [name=item]")) requestQueue = requestQueue.then(() => postForm(new FormData(form)));
  updateBulkBar();
});

query("#use-shortcuts").checked = localStorage.getItem("cqa-keys") !== "false";
query(".row")?.classList.add("current");
setLock(form.matches(".locked") ? LOCK_MS : 0);
updateBulkBar();
