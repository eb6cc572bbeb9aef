// Finds plain text that every match of a JavaScript regular expression must contain.
//
// The sandbox's regular expressions differ from JavaScript's in what they offer, and in what \w, \b, `.` and `$` match.
// Plain text means the same to both, so the sandbox can use it to rule files out.

/** A line can match only if it contains one of these. Undefined means that nothing is known. */
type Literals = string[] | undefined;

/** An escape, a class, the opening of a group, or one character. */
const ATOM = /\\[^]|\[(?:\\[^]|[^\]\\])*\]|\((?:\?(?:<?[=!]|<[^>]+>|[^]))?|[^]/y;
const QUANTIFIER = /(?:([*+?])|\{(\d+)(?:,\d*)?\})\??/y;
const LOOKAROUND = /^\(\?<?[=!]$/;
const PLAIN_GROUP = /^\((?:\?:|\?<.+>)?$/;
/** The length of these escapes depends on the rest of the pattern, as with \1, \x41 and \k<name>. */
const LONG_ESCAPE = /^\\[\dckux]$/;
/** The sandbox strips line endings and a BOM, and JavaScript turns bytes that are not UTF-8 into U+FFFD. */
const NOT_PLAIN = /[\p{Cc}\p{Cs}\ufeff\ufffd]/u;

const shortestOf = (literals: Literals): number => (literals ? Math.min(...literals.map(({ length }) => length)) : 0);
const moreSelective = (first: Literals, second: Literals): Literals => (shortestOf(second) > shortestOf(first) ? second : first);

class Parser {
  #position = 0;
  understood = true;

  constructor(
    private readonly pattern: string,
    private readonly ignoreCase: boolean,
  ) {}

  /** Reads up to the end of the pattern, or past the end of the current group. */
  alternatives(): Literals {
    const branches = [this.#sequence()];
    while (this.pattern[this.#position++] === '|') branches.push(this.#sequence());
    return branches.every((branch) => branch !== undefined) ? branches.flat() : undefined;
  }

  #sequence(): Literals {
    let best: Literals;
    let run = '';
    while (!['|', ')', undefined].includes(this.pattern[this.#position])) {
      const atom = this.#take(ATOM)?.[0] ?? '';
      const inGroup = atom.startsWith('(') ? this.#group(atom) : undefined;
      const character = this.#characterOf(atom);
      const quantifier = this.#take(QUANTIFIER);
      const isRequired = !quantifier || quantifier[1] === '+' || Number(quantifier[2]) > 0;
      if (isRequired) {
        run += character ?? '';
        best = moreSelective(moreSelective(best, inGroup), [run]);
      }
      if (quantifier || character === undefined) run = '';
    }
    return best;
  }

  #group(opening: string): Literals {
    const inside = this.alternatives();
    if (LOOKAROUND.test(opening)) return undefined;
    if (!PLAIN_GROUP.test(opening)) this.understood = false;
    return inside;
  }

  /** Gives the one character that an atom matches, if the sandbox would match it in the same way. */
  #characterOf(atom: string): string | undefined {
    if (LONG_ESCAPE.test(atom)) this.understood = false;
    if (/^(?:[.^$([]|\\[a-zA-Z\d])/.test(atom)) return undefined;
    const character = atom.slice(-1);
    if (NOT_PLAIN.test(character)) return undefined;
    const hasOtherCase = character.toLowerCase() !== character.toUpperCase();
    return this.ignoreCase && hasOtherCase && character > '\x7f' ? undefined : character;
  }

  #take(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.#position;
    const found = token.exec(this.pattern);
    if (found) this.#position = token.lastIndex;
    return found;
  }
}

/** Gives texts of which each matching line contains at least one, or undefined if it finds none. */
export function requiredLiterals({ source, ignoreCase }: RegExp): string[] | undefined {
  const parser = new Parser(source, ignoreCase);
  const literals = parser.alternatives();
  return parser.understood ? literals : undefined;
}
