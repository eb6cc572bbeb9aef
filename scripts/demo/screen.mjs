// Reads the output of `tmux capture-pane -e`. A screen is a list of rows, and a row is a list of cells.
// A cell has `text`, and may have `colour`, `background`, `bold`, `dim`, `italic` and `inverse`.

const BASIC_COLOURS = [
  '#484f58', '#ff7b72', '#3fb950', '#d29922', '#58a6ff', '#bc8cff', '#39c5cf', '#b1bac4',
  '#6e7681', '#ffa198', '#56d364', '#e3b341', '#79c0ff', '#d2a8ff', '#56d4dd', '#ffffff',
];
const ATTRIBUTES = {
  1: { bold: true },
  2: { dim: true },
  3: { italic: true },
  7: { inverse: true },
  22: { bold: false, dim: false },
  23: { italic: false },
  27: { inverse: false },
  39: { colour: undefined },
  49: { background: undefined },
};
// This matches a change of style, a hyperlink's marker, or a character.
// eslint-disable-next-line no-control-regex
const TOKEN = /\x1b\[(?<codes>[\d;:]*)m|\x1b\].*?\x1b\\|(?<character>.)/gu;

const hex = (...levels) => `#${levels.map((level) => level.toString(16).padStart(2, '0')).join('')}`;

/** Returns one of xterm's 256 colours: the basic ones, a cube of 6 by 6 by 6, and a ramp of greys. */
function indexedColour(index) {
  if (index < 16) return BASIC_COLOURS[index];
  if (index >= 232) return hex(...Array(3).fill(8 + 10 * (index - 232)));
  const steps = [36, 6, 1].map((weight) => Math.floor((index - 16) / weight) % 6);
  return hex(...steps.map((step) => (step ? 55 + 40 * step : 0)));
}

/** Removes the arguments of code 38 or 48 from the list, and returns their colour. */
function takeColour(codes) {
  return codes.shift() === 5 ? indexedColour(codes.shift()) : hex(...codes.splice(0, 3));
}

function changeStyle(before, codes) {
  let style = { ...before };
  while (codes.length) {
    const code = codes.shift();
    if (code === 0) style = {};
    else if (code === 38) style.colour = takeColour(codes);
    else if (code === 48) style.background = takeColour(codes);
    else if (code >= 30 && code <= 37) style.colour = BASIC_COLOURS[code - 30];
    else if (code >= 40 && code <= 47) style.background = BASIC_COLOURS[code - 40];
    else if (code >= 90 && code <= 97) style.colour = BASIC_COLOURS[code - 90 + 8];
    else if (code >= 100 && code <= 107) style.background = BASIC_COLOURS[code - 100 + 8];
    else Object.assign(style, ATTRIBUTES[code]);
  }
  return style;
}

/** Every character is taken to be one cell wide. A style carries over from one row to the next. */
export function parseScreen(capture) {
  let style = {};
  return capture.replace(/\n$/, '').split('\n').map((line) => {
    const cells = [];
    for (const { groups } of line.matchAll(TOKEN)) {
      if (groups.character) cells.push({ ...style, text: groups.character });
      else if (groups.codes !== undefined) style = changeStyle(style, groups.codes.split(';').map(Number));
    }
    return cells;
  });
}

export const screenText = (screen) => screen.map((row) => row.map((cell) => cell.text).join('').trimEnd()).join('\n');
