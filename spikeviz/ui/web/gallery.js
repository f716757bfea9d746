export function render({ model }) {
  const grid = document.createElement("div");
  grid.className = "gallery";
  grid.style.gridTemplateColumns = `repeat(${model.columns}, minmax(0, 1fr))`;

  const mark = (key) => {
    for (const card of grid.children) card.setAttribute("aria-pressed", card.dataset.key === String(key));
  };
  const card = ({ key, image, title, note, color, square }) => {
    const button = document.createElement("button");
    const picture = Object.assign(document.createElement("img"), { src: image, alt: "", className: square ? "square" : "" });
    const name = Object.assign(document.createElement("b"), { textContent: title });
    const detail = Object.assign(document.createElement("span"), { textContent: note });
    button.append(picture, name, detail);
    button.dataset.key = key;
    button.title = `${title} ${note}`;
    button.style.setProperty("--class", color);
    button.onclick = () => {
      mark(key);
      model.send_msg(key);
    };
    return button;
  };
  const draw = () => {
    grid.replaceChildren(...model.cards.map(card));
    mark(model.selected);
  };
  model.on("cards", draw);
  model.on("selected", () => mark(model.selected));
  draw();
  return grid;
}
