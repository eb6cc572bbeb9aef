// Draws frames, each a `{ screen, seconds }`, as an animated SVG with no script and no font of its own.
//
// The frames lie below each other like a strip of film, which a CSS animation moves past a window.
// Each distinct row is drawn once, and the frames refer to it.

const CELL_WIDTH = 9;
const CELL_HEIGHT = 18;
const BASELINE = 14;
const MARGIN = 14;
const TITLE_HEIGHT = 32;
const FOREGROUND = '#e6edf3';
const BACKGROUND = '#0d1117';
const FONTS = 'ui-monospace,SFMono-Regular,Menlo,Consolas,"DejaVu Sans Mono","Liberation Mono",monospace';

// A font's block characters leave gaps between the rows, so they are drawn as rectangles. The digits
// name the quarters that are filled: 0 and 1 at the top, and 2 and 3 at the bottom.
const BLOCKS = {
  '█': '0123', '▀': '01', '▄': '23', '▌': '02', '▐': '13', '▘': '0', '▝': '1', '▖': '2', '▗': '3',
  '▛': '012', '▜': '013', '▙': '023', '▟': '123', '▚': '03', '▞': '12',
};
// Few fonts have these characters, so they are drawn as shapes too.
const SHAPES = {
  '⎿': `m3 2h1v11h${CELL_WIDTH - 4}v1h-${CELL_WIDTH - 3}z`,
  '⏵': 'm2 5l6 4l-6 4z',
};

const escapeXml = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
const box = (x, y, width, height) => `M${x} ${y}h${width}v${height}h-${width}z`;
const colourOf = (cell) => (cell.inverse ? (cell.background ?? BACKGROUND) : (cell.colour ?? FOREGROUND));
const backgroundOf = (cell) => (cell.inverse ? (cell.colour ?? FOREGROUND) : cell.background);

/** Groups neighbouring cells that have the same key, and leaves out those that have none. */
function runsOf(row, keyOf) {
  const runs = [];
  row.forEach((cell, column) => {
    const key = keyOf(cell);
    if (runs.length && runs.at(-1).key === key) runs.at(-1).cells.push(cell);
    else runs.push({ key, x: column * CELL_WIDTH, cells: [cell] });
  });
  return runs.filter(({ key }) => key !== undefined);
}

function shapeOf({ text }, x) {
  if (text in SHAPES) return `M${x} 0${SHAPES[text]}`;
  const [width, height] = [CELL_WIDTH / 2, CELL_HEIGHT / 2];
  return [...BLOCKS[text]].map((quarter) => box(x + (quarter % 2) * width, quarter < 2 ? 0 : height, width, height)).join('');
}

const isRule = (cell) => cell.text === '─';
const isShape = (cell) => cell.text in BLOCKS || cell.text in SHAPES;

function textAttributes(cell) {
  if (isRule(cell) || isShape(cell)) return undefined;
  const classes = ['bold', 'dim', 'italic'].filter((name) => cell[name]).join(' ');
  const fill = colourOf(cell) === FOREGROUND ? '' : ` fill="${colourOf(cell)}"`;
  return classes ? `${fill} class="${classes}"` : fill;
}

// Each character is given its position, so that the columns line up in any font. Some viewers use only
// the first position, so the spaces are kept too, in a form that XML does not merge.
function drawText({ key, x, cells }) {
  const text = cells.map((cell) => cell.text).join('').trimEnd();
  if (!text) return '';
  const characters = [...text.trimStart().replaceAll(' ', '\u00a0')];
  const indent = text.length - text.trimStart().length;
  const positions = characters.map((_, i) => x + (indent + i) * CELL_WIDTH);
  return `<text x="${positions.join(' ')}" y="${BASELINE}"${key}>${escapeXml(characters.join(''))}</text>`;
}

function drawRow(row) {
  const path = (fill, outline) => `<path fill="${fill}" d="${outline}"/>`;
  const backgrounds = runsOf(row, backgroundOf)
    .map(({ key, x, cells }) => path(key, box(x, 0, cells.length * CELL_WIDTH, CELL_HEIGHT)));
  const rules = runsOf(row, (cell) => (isRule(cell) ? colourOf(cell) : undefined))
    .map(({ key, x, cells }) => path(key, box(x, CELL_HEIGHT / 2, cells.length * CELL_WIDTH, 1)));
  const shapes = runsOf(row, (cell) => (isShape(cell) ? colourOf(cell) : undefined))
    .map(({ key, x, cells }) => path(key, cells.map((cell, i) => shapeOf(cell, x + i * CELL_WIDTH)).join('')));
  return [...backgrounds, ...rules, ...shapes, ...runsOf(row, textAttributes).map(drawText)].join('');
}

/** Returns the drawing of each frame, and the definitions of the rows that those use. */
function drawFrames(frames, frameHeight) {
  const ids = new Map();
  const useRow = (row, index) => {
    const drawing = drawRow(row);
    if (!drawing) return '';
    if (!ids.has(drawing)) ids.set(drawing, `r${ids.size}`);
    return `<use href="#${ids.get(drawing)}" y="${index * CELL_HEIGHT}"/>`;
  };
  const strip = frames.map(({ screen }, i) => `<g transform="translate(0 ${i * frameHeight})">${screen.map(useRow).join('')}</g>`);
  return { strip, rows: [...ids].map(([drawing, id]) => `<g id="${id}">${drawing}</g>`) };
}

export const totalSeconds = (frames) => frames.reduce((sum, frame) => sum + frame.seconds, 0);

/** `still` is the index of the frame that a viewer shows if it plays no animations. */
export function drawSvg({ frames, still, columns, rows: rowCount, title }) {
  const [width, height] = [columns * CELL_WIDTH, rowCount * CELL_HEIGHT];
  const [outerWidth, outerHeight] = [width + 2 * MARGIN, TITLE_HEIGHT + height + 2 * MARGIN];
  // The gap keeps the edge of the next frame out of a picture that has been scaled.
  const frameHeight = height + CELL_HEIGHT;
  const { strip, rows } = drawFrames(frames, frameHeight);
  const seconds = totalSeconds(frames);
  const moveTo = (i) => `transform:translateY(${-i * frameHeight}px)`;
  const keyframes = frames.map((_, i) => `${(100 * totalSeconds(frames.slice(0, i)) / seconds).toFixed(2)}%{${moveTo(i)}}`);
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${outerWidth}" height="${outerHeight}" viewBox="0 0 ${outerWidth} ${outerHeight}" role="img">
<title>${escapeXml(title)}</title>
<!-- This file is made by \`make demo\`. -->
<style>
text{font-family:${FONTS};font-size:15px;font-variant-ligatures:none}
path{shape-rendering:crispEdges}
.bold{font-weight:bold}.dim{opacity:.6}.italic{font-style:italic}.title{font-size:13px}
#strip{animation:play ${seconds.toFixed(2)}s step-end infinite}
@keyframes play{${keyframes.join('')}}
@media (prefers-reduced-motion:reduce){#strip{animation:none}}
</style>
<defs>
${rows.join('\n')}
</defs>
<rect width="${outerWidth}" height="${outerHeight}" rx="8" fill="${BACKGROUND}"/>
<path fill="#30363d" d="${box(0, TITLE_HEIGHT, outerWidth, 1)}"/>
<text class="title" x="${outerWidth / 2}" y="21" text-anchor="middle" fill="#9198a1">${escapeXml(title)}</text>
<svg x="${MARGIN}" y="${TITLE_HEIGHT + MARGIN}" width="${width}" height="${height}" fill="${FOREGROUND}">
<g id="strip" transform="translate(0 ${-still * frameHeight})">
${strip.join('\n')}
</g>
</svg>
</svg>
`;
}
