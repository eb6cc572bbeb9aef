// What the scripted model does with hutch's tools, and what it must get back. The steps run in order, in
// one conversation. `call` returns a result as the model got it, and has already checked that it holds all
// that hutch said. `project` is the host's directory that the sandbox has as /workspace.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';

import { noisePng, pictureSize } from './pictures.js';

const SOURCE = ['def greet(name):', '    print(f"Hello,\\t{name}!\\n")', '', 'greet("wörld")'];

// A result that has fewer bytes than this would not test a client's limit.
const NEARLY_FULL = 25_000;

const pidIn = (text) => (text.match(/\bpid:? "?(\w+)/) ?? assert.fail(`there is no pid in: ${text}`))[1];

/** Returns the lines of a file that a result shows, each as its number and its text. */
const numberedLines = (text) => [...text.matchAll(/^ *(\d+)\t(.*)$/gm)].map(([, number, line]) => [Number(number), line]);
const withNumbers = (lines) => lines.map((line, index) => [index + 1, line]);

const fullPageOf = (line) => async ({ call, project }) => {
  const lines = Array.from({ length: 3000 }, (_, index) => `${line} ${index}`);
  writeFileSync(`${project}/long.txt`, `${lines.join('\n')}\n`);
  const { text } = await call('read_file', { path: 'long.txt' });
  const shown = numberedLines(text);
  assert.ok(Buffer.byteLength(text) > NEARLY_FULL);
  assert.deepEqual(shown, withNumbers(lines.slice(0, shown.length)));
  assert.match(text, new RegExp(`offset\\D+${shown.length + 1}\\b`));
};

export const scenario = {
  async 'source code arrives with its newlines and line numbers'({ call, project }) {
    const content = `${SOURCE.join('\n')}\n`;
    await call('write_file', { path: 'src/greet.py', content });
    assert.equal(readFileSync(`${project}/src/greet.py`, 'utf8'), content);
    const { text } = await call('read_file', { path: 'src/greet.py' });
    assert.deepEqual(numberedLines(text), withNumbers(SOURCE));
  },

  async 'edits answer with the changed lines'({ call }) {
    const one = await call('edit_file', { path: 'src/greet.py', old_string: 'Hello', new_string: 'Welcome' });
    assert.ok(one.text.includes('print(f"Welcome,\\t{name}!\\n")'), one.text);
    const edits = [{ old_string: 'def greet', new_string: 'def hail' }, { old_string: 'greet("', new_string: 'hail("' }];
    const several = await call('edit_file', { path: 'src/greet.py', edits });
    assert.match(several.text, /def hail\(name\):$[^]*hail\("wörld"\)$/m);
    assert.match((await call('execute_command', { command: 'python3 src/greet.py' })).text, /^Welcome,\twörld!$/m);
  },

  async 'files are listed and found'({ call }) {
    assert.match((await call('list_files', { path: 'src' })).text, /greet\.py/);
    assert.match((await call('search_files', { pattern: 'hail\\("', glob: '*.py' })).text, /greet\.py[^]*\b4\b.*hail\("wörld"\)$/m);
  },

  'a full page of code arrives whole': fullPageOf('    total += price(item) * count;  // item'),
  'a full page of CJK text arrives whole': fullPageOf('吾輩は猫である。名前はまだ無い。天地玄黄，宇宙洪荒。'),
  'a full page of quotes and backslashes arrives whole': fullPageOf('"\\"\t'.repeat(12)),

  async 'long output arrives with only the cut that hutch made, and its middle can be fetched'({ call }) {
    const { text } = await call('execute_command', { command: `seq -f '"行" %g' 20000` });
    assert.ok(Buffer.byteLength(text) > NEARLY_FULL);
    assert.match(text, /^"行" 1$[^]*^"行" 20000$/m);
    const middle = await call('get_process_output', { pid: pidIn(text), filter: ' 10000' });
    assert.match(middle.text, /"行" 10000$/m);
  },

  async 'a small PNG arrives as an image with the same bytes'({ call, project }) {
    const bytes = noisePng(64, 48);
    writeFileSync(`${project}/icon.png`, bytes);
    assert.deepEqual((await call('read_file', { path: 'icon.png' })).images, [{ type: 'image/png', bytes }]);
  },

  async 'the largest PNG arrives as an image, which the client may convert'({ call, project }) {
    // This is just under the 3,750,000 bytes that read_file shows.
    writeFileSync(`${project}/screenshot.png`, noisePng(1400, 890));
    const { images } = await call('read_file', { path: 'screenshot.png' });
    assert.deepEqual(images.map(pictureSize), [{ width: 1400, height: 890 }]);
  },

  async 'errors arrive as plain text'({ call, callThatFails }) {
    assert.match((await callThatFails('read_file', { path: 'src/gret.py' })).text, /Error: .*gret\.py/);
    const miss = await callThatFails('edit_file', { path: 'src/greet.py', old_string: 'def hail(nome):', new_string: '' });
    assert.match(miss.text, /^ *1\tdef hail\(name\):$/m);
    const { text } = await call('execute_command', { command: 'echo out; echo "it broke" >&2; exit 3' });
    assert.match(text, /^out\nit broke\n.*exit code:? 3/im);
  },

  async 'the shell is bash, and its directory and exports carry over'({ call }) {
    await call('execute_command', { command: 'cd src && export SIDE=left' });
    assert.match((await call('execute_command', { command: 'echo $PWD $SIDE-{a,b}; cd ..' })).text, /^\/workspace\/src left-a left-b$/m);
  },

  async 'a slow command answers with a pid, and is then read to its end'({ call, project }) {
    const command = 'echo begun; until [ -e go-on ]; do sleep 0.05; done; echo finished; exit 4';
    const first = await call('execute_command', { command });
    assert.match(first.text, /^begun$/m);
    writeFileSync(`${project}/go-on`, '');
    const { text } = await call('get_process_output', { pid: pidIn(first.text), wait: true });
    assert.match(text, /^finished\n.*exit code:? 4/im);
    assert.doesNotMatch(text, /^begun$/m);
  },

  async 'a REPL on a terminal answers, and is killed'({ call }) {
    const started = await call('execute_command', { command: 'python3 -q', terminal: true, background: true, wait_for: '>>>' });
    const pid = pidIn(started.text);
    assert.match((await call('send_input', { pid, input: 'print(6 * 7)\n', wait_for: '42' })).text, /^42$/m);
    await call('kill_process', { pid });
    assert.match((await call('execute_command', { command: 'pgrep -c python3' })).text, /^0$/m);
  },

  // The server is left running, so that the client exits with a process and a forward to clean up.
  async 'the URL of a forwarded port answers'({ call }) {
    const command = 'python3 -u -m http.server --bind 127.0.0.1 8000';
    await call('execute_command', { command, background: true, wait_for: 'Serving HTTP' });
    const { text } = await call('forward_port', { port: 8000 });
    const [url] = text.match(/http:\/\/(127\.0\.0\.1|localhost):\d+/) ?? assert.fail(`there is no URL in: ${text}`);
    assert.match(await (await fetch(`${url}/src/greet.py`)).text(), /^def hail/);
  },
};
