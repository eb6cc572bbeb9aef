#include "cli/cli.h"

/* clang-format off */
const struct verb verbs[] = {
    { "run", "[OPTIONS] -- COMMAND...", "Start a sandbox, run one command in it, and destroy it",
      "hutch run --image host -- 'uname -a; id'\n"
      "hutch run --image python:3.13-slim -v .:/workspace -- python main.py\n"
      "echo hello | hutch run --image host -i -- tr a-z A-Z\n",
      TAKES_SANDBOX_OPTIONS | TAKES_COMMAND_OPTIONS, .run = verb_run },
    { "start", "[OPTIONS] [ID]", "Create, restart or reuse a sandbox, and print its id",
      "hutch start --id work --image host -v .:/workspace\n"
      "hutch start --config sandbox.json --env-file secrets.env\n"
      "hutch start work\n",
      TAKES_SANDBOX_OPTIONS, 0, 1, verb_start,
      "With ID, it starts a sandbox that exists, with the options that it has. Either form makes the\n"
      "sandbox of a `hutch run` permanent.\n" },
    { "exec", "[OPTIONS] ID -- COMMAND...", "Run a command in a sandbox, restarting it if it is stopped",
      "hutch exec work -- 'make && ./test'\n"
      "hutch exec --timeout 30s -e CI=1 -w src work -- npm test\n"
      "hutch exec --json work -- ls -l\n",
      TAKES_COMMAND_OPTIONS, 1, 1, verb_exec },
    { "shell", "[OPTIONS] ID", "Open a shell in a sandbox: bash if it has that, else sh",
      "hutch shell work\n"
      "hutch shell -u root -w /etc work\n", TAKES_SETTING | TAKES_USER, 1, 1, verb_shell },
    { "spawn", "[OPTIONS] ID -- COMMAND...", "Start a background process in a sandbox, and print its id",
      "hutch spawn work -- npm run dev\n"
      "hutch spawn -t work -- python3\n",
      TAKES_COMMAND_OPTIONS | TAKES_RETENTION, 1, 1, verb_spawn },
    { "ps", "ID", "List a sandbox's background processes",
      "hutch ps --json work\n", 0, 1, 1, verb_ps },
    { "logs", "[-f] ID PID", "Print a background process's output",
      "hutch logs -f work $pid\n"
      "hutch logs --json --stdout-offset 4096 work $pid\n", TAKES_RANGE, 2, 2, verb_logs },
    { "attach", "ID PID", "Follow a background process and feed its stdin; Ctrl-] leaves a terminal",
      "hutch attach work $pid\n"
      "echo 'print(6 * 7)' | hutch attach work $pid\n", 0, 2, 2, verb_attach },
    { "wait", "ID PID", "Wait for a background process to end, and exit with its code",
      "hutch wait --timeout 5m --json work $pid\n", TAKES_PATIENCE, 2, 2, verb_wait },
    { "kill", "[-s SIGNAL] ID PID", "End a background process and all its children",
      "hutch kill work $pid\n"
      "hutch kill -s TERM work $pid\n", TAKES_SIGNAL, 2, 2, verb_kill },
    { "release", "ID PID", "Forget a background process that has ended, and its output",
      "hutch release work $pid\n", 0, 2, 2, verb_release },
    { "cp", "SOURCE DESTINATION", "Copy a file or a whole tree into or out of a sandbox; one side is ID:PATH",
      "hutch cp ./src work:/workspace\n"
      "hutch cp work:dist/. ./site\n"
      "hutch cp work:report.txt - | less\n", TAKES_USER, 2, 2, verb_cp },
    { "forward", "ID [HOST_PORT:]PORT", "Pass connections from 127.0.0.1 to a port in a sandbox, until Ctrl-C",
      "hutch forward work 3000\n"
      "hutch forward work 8080:80\n", 0, 2, 2, verb_forward },
    { "diff", "[--stat] ID [PATH...]", "Show what a sandbox has changed in its review volumes",
      "hutch diff work\n"
      "hutch diff --stat work src README.md\n", TAKES_STAT, 1, SIZE_MAX, verb_diff,
      "The diff is in git's format. Its digest, for `hutch apply --expect`, follows on stderr.\n" },
    { "apply", "[OPTIONS] ID [PATH...]", "Stop a sandbox, and write the changes in its review volumes to the host",
      "hutch apply work src\n"
      "hutch apply --expect $digest work\n", TAKES_CONSENT, 1, SIZE_MAX, verb_apply,
      "Nothing is written if the host has changed one of the paths since the review began, or if\n"
      "one lies under a .git. An apply that fails or is interrupted leaves the project as it was.\n" },
    { "discard", "ID [PATH...]", "Stop a sandbox, and drop the changes in its review volumes",
      "hutch discard work .git node_modules\n", 0, 1, SIZE_MAX, verb_discard,
      "It lists what it drops. Inside the project, a relative path starts at the current directory.\n" },
    { "checkpoint", "ID NAME", "Save a sandbox's files, for others to start from with --from NAME",
      "hutch checkpoint work ready\n", 0, 2, 2, verb_checkpoint,
      "Its processes are paused for the copy. Volumes, tmpfs and variables are not saved, and a\n"
      "checkpoint of the same name is replaced.\n" },
    { "checkpoints", "[rm NAME]", "List the checkpoints, or remove one",
      "hutch checkpoints\n"
      "hutch checkpoints rm ready\n", 0, 0, 2, verb_checkpoints },
    { "stop", "ID", "End a sandbox's processes and keep its files",
      "hutch stop work\n", 0, 1, 1, verb_stop },
    { "destroy", "[--force] ID", "Stop a sandbox and delete it",
      "hutch destroy work\n", TAKES_FORCE, 1, 1, verb_destroy },
    { "info", "ID", "Show a sandbox's status, options and use of memory and CPU",
      "hutch info --json work\n", 0, 1, 1, verb_info },
    { "list", "", "List the sandboxes",
      "hutch list --json\n", .run = verb_list },
    { "instructions", "ID", "Print the text that tells a model about a sandbox",
      "hutch instructions work\n", 0, 1, 1, verb_instructions },
    { "pull", "IMAGE", "Fetch an image, or bring it up to date",
      "hutch pull debian:12\n"
      "hutch pull oci-archive:./image.tar\n", TAKES_PLATFORM, 1, 1, verb_pull },
    { "images", "[rm IMAGE]", "List the images, or remove one",
      "hutch images\n"
      "hutch images rm debian:12\n", 0, 0, 2, verb_images },
    { "prune", "", "Remove unused images, leftovers, and the sandboxes of runs that were killed",
      "hutch prune\n", .run = verb_prune },
    { "mcp", "[OPTIONS]", "Give an MCP client a sandbox as tools, over stdio",
      "hutch mcp --image node:22 -v /path/to/project:/workspace\n"
      "hutch mcp --id work --image host --network none\n", TAKES_SANDBOX_OPTIONS, .run = verb_mcp },
    { "serve", "", "Offer the whole library as JSON-RPC, over stdio",
      "hutch serve <requests.jsonl\n", .run = verb_serve },
    { "config", "[OPTIONS]", "Print the options with their defaults, and their hash",
      "hutch config --config sandbox.json -e CI=1\n", TAKES_SANDBOX_OPTIONS, .run = verb_config },
    { "schema", "[PROVIDER]", "Print the JSON Schema of a config file, or of a provider's config",
      "hutch schema > hutch.schema.json\n"
      "hutch schema apple-container\n", 0, 0, 1, verb_schema },
    { "doctor", "", "Check that sandboxes work on this machine",
      "hutch doctor\n"
      "hutch doctor --engine docker --image debian:12\n", TAKES_IMAGE, .run = verb_doctor },
    { 0 },
};
/* clang-format on */
