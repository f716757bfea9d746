// One beat is in flight at a time, so beats do not pile up behind a busy kernel.
export function render({ model }) {
  let timer = null;
  let sentAt = -Infinity;
  let inFlight = false;
  const beat = () => {
    if (model.interval_ms && performance.now() - sentAt >= (inFlight ? 10000 : model.interval_ms)) {
      [sentAt, inFlight] = [performance.now(), true];
      model.send_msg({});
    }
  };
  model.on("answered", () => (inFlight = false));
  model.on("remove", () => clearInterval(timer));
  timer = setInterval(beat, 50);

  // Browsers limit how often an address may change, and a dragged slider would pass that limit.
  let rewriting = null;
  const rewrite = () => {
    clearTimeout(rewriting);
    if (model.query) rewriting = setTimeout(() => history.replaceState(null, "", `?${model.query}`), 150);
  };
  model.on("query", rewrite);
  rewrite();

  if (model.identify) {
    const random = () => crypto.getRandomValues(new Uint32Array(6)).join("-");
    const owner = localStorage.getItem("spikeviz-owner") ?? random();
    localStorage.setItem("spikeviz-owner", owner);
    setTimeout(() => model.send_msg({ owner }));
  }
}
