// A shell in a private tmux server, whose screens are kept as frames.
//
// A frame is captured once the screen shows what the caller expects, and the caller says how long it
// is played. The recording is therefore the same on a slow machine as on a fast one.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

import { parseScreen, screenText } from './screen.mjs';

const POLL_MS = 50;
const HANG_MS = 120_000;
const SETTLE_POLLS = 10;
const KEYS_PER_FRAME = 3;
const TYPING_FRAME_SECONDS = 0.09;

export class Terminal {
  frames = [];
  #socket;
  #env;

  constructor({ socket, directory, env, columns, rows }) {
    this.#socket = socket;
    this.#env = env;
    this.#tmux('start-server', ';', 'set', '-g', 'focus-events', 'on', ';', 'set', '-g', 'status', 'off', ';',
      'new-session', '-d', '-x', columns, '-y', rows, '-c', directory, 'bash', '--noprofile', '--norc');
  }

  close() {
    this.#tmux('kill-server');
  }

  /**
   * Waits until the screen's text passes the check, and returns the screen. It prefers one that is the
   * same twice in a row, and so is not half drawn, but a spinner may never allow that.
   */
  async waitUntil(check, what) {
    const deadline = Date.now() + HANG_MS;
    let text;
    let passCount = 0;
    for (;;) {
      const screen = this.#capture();
      const earlierText = text;
      text = screenText(screen);
      if (check(text) && (text === earlierText || ++passCount > SETTLE_POLLS)) return screen;
      if (Date.now() > deadline) throw new Error(`the screen never showed ${what}:\n${text}`);
      await sleep(POLL_MS);
    }
  }

  /** Adds a frame, once the screen matches every pattern. */
  async show(seconds, ...patterns) {
    const screen = await this.waitUntil((text) => patterns.every((pattern) => pattern.test(text)), patterns.join(' and '));
    this.frames.push({ screen, seconds });
  }

  /** Types a line, with a frame for every few keys, and presses Enter after showing it for a while. */
  async enter(line, seconds = 0.4) {
    for (let start = 0; start < line.length; start += KEYS_PER_FRAME) {
      const end = start + KEYS_PER_FRAME;
      const typed = line.slice(0, end).trimEnd();
      const countIn = (text) => text.split('\n').filter((row) => row.endsWith(typed)).length;
      const countBefore = countIn(screenText(this.#capture()));
      const keys = line.slice(start, end);
      this.#tmux('send-keys', '-l', '--', keys);
      const screen = await this.waitUntil((text) => countIn(text) > countBefore, `"${typed}"`);
      this.frames.push({ screen, seconds: end < line.length ? TYPING_FRAME_SECONDS : seconds });
    }
    this.#tmux('send-keys', 'Enter');
  }

  #capture() {
    const output = this.#tmux('display', '-p', '#{cursor_flag} #{cursor_x} #{cursor_y}', ';', 'capture-pane', '-p', '-e', '-N');
    const [hasCursor, x, y] = output.split('\n', 1)[0].split(' ').map(Number);
    const screen = parseScreen(output.slice(output.indexOf('\n') + 1));
    if (hasCursor) {
      while (screen[y].length <= x) screen[y].push({ text: ' ' });
      screen[y][x].inverse = true;
    }
    return screen;
  }

  #tmux(...words) {
    return execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', this.#socket, ...words.map(String)], { env: this.#env, encoding: 'utf8' });
  }
}
