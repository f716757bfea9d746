const PIECE_BYTES = 2 ** 21;
const RECORD_MS = 3000;
const RATE_HZ = 48000;
const MICROPHONE_FAULTS = {
  NotAllowedError: "The microphone was refused. Allow it in the browser's address bar, or drop a sound file.",
  NotFoundError: "No microphone was found. Plug one in, or drop a sound file.",
  NotReadableError: "The microphone is in use by another program.",
};

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

const base64 = (blob) =>
  new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), {
      onload: () => resolve(reader.result.split(",")[1] ?? ""),
      onerror: () => reject(new Error("That cannot be read as a file. To open a folder, zip it first.")),
    });
    reader.readAsDataURL(blob);
  });

// Any sound that the browser can play, as a WAV file of floats.
async function asWav(blob, name) {
  const context = new OfflineAudioContext(1, 1, RATE_HZ);
  const sound = await context.decodeAudioData(await blob.arrayBuffer()).catch(() => {
    throw new Error(`There is no sound that this browser can read in ${name}.`);
  });
  const mono = new Float32Array(sound.length);
  for (let track = 0; track < sound.numberOfChannels; track++) {
    sound.getChannelData(track).forEach((value, i) => (mono[i] += value / sound.numberOfChannels));
  }
  const [sizes, halves] = [(...values) => Uint32Array.from(values), (...values) => Uint16Array.from(values)];
  const format = ["fmt ", sizes(16), halves(3, 1), sizes(RATE_HZ, 4 * RATE_HZ), halves(4, 32)];
  const parts = ["RIFF", sizes(36 + mono.byteLength), "WAVE", ...format, "data", sizes(mono.byteLength), mono];
  return new File(parts, `${name}.wav`);
}

async function openMicrophone() {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow the microphone only on localhost or over HTTPS. Drop a sound file instead.");
  }
  // SHD's recordings were not processed, so neither is this one.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  return navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(MICROPHONE_FAULTS[error.name] ?? `${MICROPHONE_FAULTS.NotAllowedError} (${error.name})`);
  });
}

export function render({ model }) {
  const picker = make("input", { type: "file", hidden: true });
  const zone = make("button", { className: "zone", textContent: model.label, onclick: () => picker.click() });
  const record = make("button", { className: "record", textContent: "Record a word", hidden: !model.sound });
  const fault = make("div", { className: "text error", role: "alert", hidden: true });
  let [busy, answer, recorder] = [false, null, null];
  model.on("reply", () => answer?.(model.reply[1]));

  // The next piece waits for the server's answer, so a refusal ends the upload at once.
  async function send(file) {
    for (let offset = 0; offset === 0 || offset < file.size; offset += PIECE_BYTES) {
      zone.textContent = `Sending ${file.name}\n${Math.round((100 * offset) / (file.size || 1))}%`;
      const data = await base64(file.slice(offset, offset + PIECE_BYTES));
      const taken = new Promise((resolve) => (answer = resolve));
      model.send_msg({ name: file.name, size: file.size, offset, data });
      if (!(await taken)) return;
    }
  }

  async function deliver(fileToCome) {
    if (busy) return;
    [busy, fault.hidden] = [true, true];
    try {
      await send(await fileToCome());
    } catch (error) {
      [fault.textContent, fault.hidden] = [error.message, false];
    } finally {
      [busy, zone.textContent, picker.value] = [false, model.label, ""];
    }
  }

  const take = (files) =>
    deliver(() => {
      if (files.length !== 1) throw new Error("Drop one file. To open several, zip them first.");
      return model.sound && /\.(m4a|aac|mp4|webm)$/i.test(files[0].name) ? asWav(files[0], files[0].name) : files[0];
    });

  async function listen() {
    const stream = await openMicrophone();
    const pieces = [];
    try {
      recorder = new MediaRecorder(stream, { audioBitsPerSecond: 128000 });
      recorder.ondataavailable = (event) => pieces.push(event.data);
      const ended = new Promise((resolve) => (recorder.onstop = resolve));
      recorder.start();
      record.textContent = "Listening: speak now";
      record.setAttribute("aria-pressed", true);
      const timer = setTimeout(() => recorder.stop(), RECORD_MS);
      await ended;
      clearTimeout(timer);
    } finally {
      for (const track of stream.getTracks()) track.stop();
      [recorder, record.textContent] = [null, "Record a word"];
      record.removeAttribute("aria-pressed");
    }
    return asWav(new Blob(pieces), "recording");
  }

  record.onclick = () => (recorder ? recorder.stop() : deliver(listen));
  picker.onchange = () => picker.files.length && take([...picker.files]);
  zone.ondragover = (event) => {
    event.preventDefault();
    event.stopPropagation();
    zone.classList.add("over");
  };
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation();
    zone.classList.remove("over");
    take([...event.dataTransfer.files]);
  };
  const box = make("div", { className: "dropper" });
  box.append(record, zone, picker, fault);
  return box;
}
