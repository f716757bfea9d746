// Text goes in through textContent alone, so no name from a file can become markup.
export function render({ model }) {
  const box = document.createElement("div");
  const draw = () => {
    box.className = `text ${model.look}`;
    box.textContent = model.text;
    box.hidden = !model.text;
    box.setAttribute("role", model.look === "error" ? "alert" : "note");
    box.style.setProperty("--done", `${100 * model.progress}%`);
  };
  for (const name of ["text", "look", "progress"]) model.on(name, draw);
  draw();
  return box;
}
