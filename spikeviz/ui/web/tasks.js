// Rows keep their elements while progress changes, so that a click on Cancel is never lost.
export function render({ model }) {
  const list = Object.assign(document.createElement("div"), { className: "tasks" });
  const rows = new Map();
  const make = (name) => {
    const row = Object.assign(document.createElement("div"), { role: "status" });
    const [text, act, close] = ["span", "button", "button"].map((tag) => row.appendChild(document.createElement(tag)));
    act.onclick = () => model.send_msg([act.textContent === "Cancel" ? "cancel" : "restart", name]);
    close.onclick = () => model.send_msg(["dismiss", name]);
    Object.assign(close, { textContent: "×", title: "Dismiss" });
    rows.set(name, { row: list.appendChild(row), text, act, close });
  };
  const draw = () => {
    for (const [name, { row }] of rows) {
      if (!model.tasks.some((task) => task.name === name)) row.remove(), rows.delete(name);
    }
    for (const { name, label, share, cancelled } of model.tasks) {
      if (!rows.has(name)) make(name);
      const { row, text, act, close } = rows.get(name);
      row.className = `status ${cancelled ? "paused" : "running"}`;
      row.style.setProperty("--done", `${100 * share}%`);
      text.textContent = `${label}: ${cancelled ? "cancelled" : `${Math.floor(100 * share)}%`}`;
      if (close.hidden !== !cancelled || !act.textContent) act.textContent = cancelled ? "Start again" : "Cancel";
      close.hidden = !cancelled;
    }
  };
  model.on("tasks", draw);
  draw();
  return list;
}
