// One beat is in flight at a time, so beats do not pile up behind a busy kernel.
export function render({ model }) {
  let timer = null;
  let sentAt = 0;
  const beat = () => {
    if (model.wanted && (!sentAt || performance.now() - sentAt > 10000)) {
      sentAt = performance.now();
      model.send_msg({});
    }
  };
  model.on("answered", () => (sentAt = 0));
  model.on("remove", () => clearInterval(timer));
  timer = setInterval(beat, 100);

  if (model.identify) {
    const random = () => crypto.getRandomValues(new Uint32Array(6)).join("-");
    const owner = localStorage.getItem("spikeviz-owner") ?? random();
    localStorage.setItem("spikeviz-owner", owner);
    setTimeout(() => model.send_msg({ owner }));
  }
}
