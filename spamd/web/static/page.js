// Keys and the costs slider. Every page works without this file.
"use strict";

function step(by) {
  const links = [...document.querySelectorAll(".rows .what a")];
  const row = document.activeElement.closest(".rows li");
  const place = links.findIndex((link) => row?.contains(link));
  links[place < 0 ? 0 : place + by]?.focus();
}

// A row's own control if the row has the focus; otherwise only one that belongs to no row.
function controlFor(key) {
  const row = document.activeElement.closest(".rows li");
  return [...document.querySelectorAll("[data-key]")].find(
    (one) => one.dataset.key === key && (row?.contains(one) || !one.closest(".rows li")),
  );
}

// While a form is on its way, further keys and clicks would act on a page that is out of date.
const saving = document.querySelector(".saving");
addEventListener("pageshow", () => (saving.hidden = true));
document.addEventListener("submit", (event) => {
  if ((event.submitter?.formMethod || event.target.method) !== "post") return;
  if (!saving.hidden) return event.preventDefault();
  saving.hidden = false;
  const following = event.target.closest(".rows li")?.nextElementSibling;
  sessionStorage.setItem("next", following?.querySelector(".what a")?.href ?? "");
});

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox], [type=range]), select");
  if (typing && event.key === "Escape") event.target.blur();
  if (typing || !saving.hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") return step(event.key === "j" ? 1 : -1);
  const control = controlFor(event.key);
  if (!control || event.repeat) return; // a key held down must not label the whole queue
  event.preventDefault();
  control.focus();
  control.click();
});

// After a label, the row that followed it has the focus.
const starts = [...document.querySelectorAll("[data-start] .what a")];
const next = starts.find((link) => link.href === sessionStorage.getItem("next"));
sessionStorage.removeItem("next");
(next ?? starts[0])?.focus({ preventScroll: !next });

const costs = document.getElementById("costs");
if (costs) {
  const slider = costs.querySelector("[type=range]");
  const { missed_spam: missed, tagged_ham: tagged } = costs.elements;
  let asking = false;
  let shown = "";

  // One request at a time, until what is shown is what the form says.
  const refresh = async () => {
    const query = `?${new URLSearchParams(new FormData(costs))}`;
    if (asking || query === shown || !costs.checkValidity()) return;
    asking = true;
    const text = await fetch(query).then((answer) => answer.text(), () => "");
    const effect = new DOMParser().parseFromString(text, "text/html").getElementById("effect");
    if (!effect) return costs.submit(); // the page that comes says what is wrong
    document.getElementById("effect").replaceChildren(...effect.childNodes);
    history.replaceState(null, "", query);
    [asking, shown] = [false, query];
    refresh();
  };
  const placeSlider = () => {
    slider.value = Math.log10(tagged.value / missed.value);
  };

  slider.parentElement.hidden = false;
  placeSlider();
  costs.addEventListener("input", (event) => {
    if (event.target !== slider) placeSlider();
    else tagged.value = Number((missed.value * 10 ** slider.value).toPrecision(2));
    refresh();
  });
}
