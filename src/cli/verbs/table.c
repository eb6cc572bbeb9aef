/* The table of verbs, in the order in which `hutch --help` lists those of a group. */
#include "cli/verbs/verbs.h"

/* clang-format off */
#define SEVERAL_IDS_HELP \
    "It takes any number of ids, and goes on after a failure. With --json, it prints an array\n" \
    "unless there is exactly one id.\n"

const char *const verb_group_titles[VERB_GROUP_COUNT] = {
    [VERBS_AGENTS] = "Give an agent a sandbox",
    [VERBS_COMMANDS] = "Work in a sandbox",
    [VERBS_REVIEW] = "Review the changes in a review volume, which is a directory given with --review",
    [VERBS_SANDBOXES] = "Manage sandboxes",
    [VERBS_PROCESSES] = "Run background processes",
    [VERBS_IMAGES] = "Manage images",
    [VERBS_SETUP] = "Set up and integrate",
};

const struct verb verbs[] = {
    {
        .name = "agent", .group = VERBS_AGENTS, .usage = "claude|codex|gemini [OPTIONS] [-- ARGS...]", .run = verb_agent,
        .summary = "Run a coding agent on a copy of the current directory, and review its work",
        .details = "The agent runs without its permission prompts. It can use its API key but not see it, and reaches\n"
                   "only its API and the common package registries. Running it again resumes. ARGS go to the agent,\n"
                   "and a file in ~/.config/hutch/agents adds another agent.\n",
        .examples = "hutch agent claude\n"
                    "hutch agent claude --allow-host github.com -p 3000:3000 -- --continue\n"
                    "hutch agent codex --id tests -- exec 'Make the tests pass'\n",
        .takes = TAKES_SANDBOX_OPTIONS | TAKES_AGENT_FLAGS, .operands_min = 1, .operands_max = 1,
        .common_flags = "allow-host publish id image env secret volume update",
        .unlisted_flags = "instructions keep command name no-init checkpoint-name secret-value dns dns-search no-dns ssh publish-socket",
        .flag_texts = (const struct flag_text[]){
            { "allow-host", "Also let the agent reach this host, on ports 80 and 443 unless PORT is given. *.example.com covers subdomains." },
            { "publish", "Forward a port to a dev server, such as 3000:3000. An agent takes only TCP, on 127.0.0.1." },
            { "id", "Work in a sandbox of this name, beside others. Default: one for this agent and project." },
            { "image", "The image with the project's tools. Default: host if this machine has the agent and the engine is embedded, else node:22." },
            { "user", "Who runs the agent. Default: a user who is not root." },
            { "network", "With default, reach the whole internet instead of the allowed hosts." },
            { "engine", "embedded, apple, docker or podman. Default: that of the earlier run, else $HUTCH_ENGINE, else the platform's." },
            { "timeout", "End the agent after this long, such as 2h. Default: no limit." },
            { 0 },
        },
    },
    {
        .name = "mcp", .group = VERBS_AGENTS, .usage = "[OPTIONS]", .run = verb_mcp,
        .summary = "Give an MCP client a sandbox as tools, over stdio",
        .examples = "hutch mcp --image node:22 --review /path/to/project\n"
                    "hutch mcp --id work --image host --network none\n",
        .takes = TAKES_SANDBOX_OPTIONS | TAKES_MCP_FLAGS,
        .common_flags = "image review volume id env allow-host network forward-ports answer-within",
        .unlisted_flags = "json",
    },
    {
        .name = "run", .group = VERBS_COMMANDS, .usage = "[OPTIONS] -- COMMAND...", .run = verb_run,
        .summary = "Start a sandbox, run one command in it, and destroy it",
        .examples = "hutch run --image python:3.13-slim --review . -- python main.py\n"
                    "echo hello | hutch run --image host -i -- tr a-z A-Z\n",
        .takes = TAKES_SANDBOX_OPTIONS | TAKES_COMMAND_OPTIONS | TAKES_RM,
        .common_flags = "image review volume env workdir allow-host network publish interactive tty",
        .unlisted_flags = "instructions",
    },
    {
        .name = "start", .group = VERBS_COMMANDS, .usage = "[OPTIONS] [ID]", .run = verb_start,
        .summary = "Create, restart or reuse a sandbox, and print its id",
        .details = "With ID, it starts an existing sandbox with its stored options. Either form makes the\n"
                   "sandbox of a `hutch run` permanent.\n",
        .examples = "hutch start --id work --image host --review .\n"
                    "hutch start --config sandbox.json --env-file secrets.env\n"
                    "hutch start --id agent --secret GITHUB_TOKEN@github.com,api.github.com\n"
                    "hutch start work\n",
        .takes = TAKES_SANDBOX_OPTIONS, .operands_max = 1,
        .common_flags = "id image review volume env workdir allow-host network publish",
        .unlisted_flags = "exec-env keep",
    },
    {
        .name = "exec", .group = VERBS_COMMANDS, .usage = "[OPTIONS] ID -- COMMAND...", .run = verb_exec,
        .summary = "Run a command in a sandbox, restarting it if it is stopped",
        .examples = "hutch exec work -- 'make && ./test'\n"
                    "hutch exec --timeout 30s -e CI=1 -w src work -- npm test\n"
                    "hutch exec --json work -- ls -l\n",
        .takes = TAKES_COMMAND_OPTIONS, .operands_min = 1, .operands_max = 1,
    },
    {
        .name = "shell", .group = VERBS_COMMANDS, .usage = "[OPTIONS] ID", .run = verb_shell,
        .summary = "Open a shell in a sandbox: bash, or sh if there is no bash",
        .examples = "hutch shell work\n"
                    "hutch shell -u root -w /etc work\n",
        .takes = TAKES_COMMAND_CONTEXT | TAKES_USER, .operands_min = 1, .operands_max = 1,
        .unlisted_flags = "json",
        .flag_texts = (const struct flag_text[]){
            { "timeout", "End the shell after this long, such as 30m. Default: no limit." },
            { .flag = NULL } },
    },
    {
        .name = "cp", .group = VERBS_COMMANDS, .usage = "SOURCE DESTINATION", .run = verb_cp,
        .summary = "Copy a file or a whole tree into or out of a sandbox; one side is ID:PATH",
        .examples = "hutch cp ./src work:/workspace\n"
                    "hutch cp work:dist/. ./site\n"
                    "hutch cp work:report.txt - | less\n",
        .takes = TAKES_USER, .operands_min = 2, .operands_max = 2,
    },
    {
        .name = "forward", .group = VERBS_COMMANDS, .usage = "ID [HOST_PORT:]PORT", .run = verb_forward,
        .summary = "Forward connections from 127.0.0.1 to a port in a sandbox, until Ctrl-C",
        .examples = "hutch forward work 3000\n"
                    "hutch forward work 8080:80\n",
        .operands_min = 2, .operands_max = 2,
    },
    {
        .name = "diff", .group = VERBS_REVIEW, .usage = "[OPTIONS] ID [PATH...]", .run = verb_diff,
        .summary = "Show what a sandbox has changed in its review volumes, or under another path",
        .details = "The diff is in git's format. It leaves out .git and what the project ignores, unless you name\n"
                   "such a path. Its digest, for `hutch apply --expect`, follows on stderr.\n"
                   "On the embedded engine, PATH can also be outside every volume. It is then compared\n"
                   "with the checkpoint or image that the sandbox was created from.\n",
        .examples = "hutch diff work\n"
                    "hutch diff --stat work src README.md\n"
                    "hutch diff --exclude '*.lock' work\n"
                    "hutch diff --step 3 work\n"
                    "hutch diff task /testbed >task.patch\n",
        .takes = TAKES_DIFF_FLAGS | TAKES_PATH_FILTERS, .operands_min = 1, .operands_max = SIZE_MAX,
    },
    {
        .name = "apply", .group = VERBS_REVIEW, .usage = "[OPTIONS] ID [PATH...]", .run = verb_apply,
        .summary = "Merge the changes in a sandbox's review volumes into the host's files",
        .details = "It applies what `hutch diff` shows, and the sandbox keeps running. An apply that conflicts, fails\n"
                   "or is interrupted changes nothing. With --branch, PATH chooses a review volume or a submodule.\n",
        .examples = "hutch apply work src\n"
                    "hutch apply --expect $digest work\n"
                    "hutch apply --on-conflict markers work\n"
                    "hutch apply --branch agent/fix work\n",
        .takes = TAKES_APPLY_FLAGS | TAKES_PATH_FILTERS, .operands_min = 1, .operands_max = SIZE_MAX,
    },
    {
        .name = "discard", .group = VERBS_REVIEW, .usage = "[OPTIONS] ID [PATH...]", .run = verb_discard,
        .summary = "Drop the changes in a sandbox's review volumes",
        .details = "It drops and lists what `hutch diff --git` shows, and the sandbox keeps running. Inside the project,\n"
                   "a relative path starts at the current directory.\n",
        .examples = "hutch discard work src/generated.js\n"
                    "hutch discard --ignored work\n",
        .takes = TAKES_PATH_FILTERS, .operands_min = 1, .operands_max = SIZE_MAX,
    },
    {
        .name = "history", .group = VERBS_REVIEW, .usage = "ID", .run = verb_history,
        .summary = "List the steps that have changed a sandbox's review volumes",
        .details = "`hutch diff --step N` shows what one step changed.\n",
        .examples = "hutch history work\n",
        .operands_min = 1, .operands_max = 1,
    },
    {
        .name = "undo", .group = VERBS_REVIEW, .usage = "[--to N | --apply] ID", .run = verb_undo,
        .summary = "Take back the last command, apply, discard or undo in a sandbox's review volumes",
        .details = "An undo is a step too, so a second undo takes back the first. The host's files change only if\n"
                   "the step was an apply, or the undo of one.\n",
        .examples = "hutch undo work\n"
                    "hutch undo --to 3 work\n"
                    "hutch undo --apply work\n",
        .takes = TAKES_UNDO_FLAGS, .operands_min = 1, .operands_max = 1,
    },
    {
        .name = "list", .group = VERBS_SANDBOXES, .usage = "[-q] [--label K[=V]]", .run = verb_list,
        .summary = "List the sandboxes",
        .examples = "hutch list --json\n"
                    "hutch list -q --label team=ci\n",
        .takes = TAKES_LIST_FLAGS,
    },
    {
        .name = "info", .group = VERBS_SANDBOXES, .usage = "ID", .run = verb_info,
        .summary = "Show a sandbox's status, the options that were set, and its use of memory and CPU",
        .details = "With --json, it also shows the options that have their default values.\n",
        .examples = "hutch info work\n"
                    "hutch info --json work\n",
        .operands_min = 1, .operands_max = 1,
    },
    {
        .name = "stop", .group = VERBS_SANDBOXES, .usage = "ID...", .run = verb_stop,
        .summary = "End a sandbox's processes and keep its files",
        .details = SEVERAL_IDS_HELP,
        .examples = "hutch stop work\n"
                    "hutch stop $(hutch list -q)\n",
        .operands_max = SIZE_MAX,
    },
    {
        .name = "reset", .group = VERBS_SANDBOXES, .usage = "[--force] ID...", .run = verb_reset,
        .summary = "Return a sandbox's files to the checkpoint or image that it was created from",
        .details = "Its processes are killed, and the next command starts it again. It keeps its options and its\n"
                   "volumes. Review volumes are made anew, so one with unapplied changes needs --force.\n"
                   SEVERAL_IDS_HELP,
        .examples = "hutch reset work\n"
                    "hutch reset --force $(hutch list -q --label team=ci)\n",
        .takes = TAKES_RESET_FORCE, .operands_max = SIZE_MAX,
    },
    {
        .name = "destroy", .group = VERBS_SANDBOXES, .usage = "[--force] ID...", .run = verb_destroy,
        .summary = "Stop a sandbox and delete it",
        .details = SEVERAL_IDS_HELP,
        .examples = "hutch destroy work\n"
                    "hutch destroy $(hutch list -q --label team=ci)\n",
        .takes = TAKES_DESTROY_FORCE, .operands_max = SIZE_MAX,
    },
    {
        .name = "checkpoint", .group = VERBS_SANDBOXES, .usage = "[--with-review] ID NAME", .run = verb_checkpoint,
        .summary = "Save a sandbox's files, so that new sandboxes can start with --from NAME",
        .details = "A running sandbox is paused meanwhile, and a stopped one is saved more quickly on the embedded\n"
                   "engine. Volumes, tmpfs and variables are not saved, and a checkpoint of the same name is replaced.\n",
        .examples = "hutch checkpoint work ready\n"
                    "hutch checkpoint --with-review work halfway\n",
        .takes = TAKES_WITH_REVIEW, .operands_min = 2, .operands_max = 2,
    },
    {
        .name = "checkpoints", .group = VERBS_SANDBOXES, .usage = "[rm NAME]", .run = verb_checkpoints,
        .summary = "List the checkpoints, or remove one",
        .examples = "hutch checkpoints\n"
                    "hutch checkpoints rm ready\n",
        .operands_max = 2,
    },
    {
        .name = "prune", .group = VERBS_SANDBOXES, .usage = "", .run = verb_prune,
        .summary = "Remove unused images, leftover files, and the sandboxes of runs that were killed",
        .examples = "hutch prune\n",
    },
    {
        .name = "spawn", .group = VERBS_PROCESSES, .usage = "[OPTIONS] ID -- COMMAND...", .run = verb_spawn,
        .summary = "Start a background process in a sandbox, and print its id",
        .examples = "hutch spawn work -- npm run dev\n"
                    "hutch spawn -t work -- python3\n",
        .takes = TAKES_COMMAND_OPTIONS | TAKES_RETAIN, .operands_min = 1, .operands_max = 1,
        .flag_texts = (const struct flag_text[]){
            { "timeout", "End the process after this long, such as 30m. Default: no limit." },
            { .flag = NULL } },
    },
    {
        .name = "ps", .group = VERBS_PROCESSES, .usage = "ID", .run = verb_ps,
        .summary = "List a sandbox's background processes",
        .examples = "hutch ps --json work\n",
        .operands_min = 1, .operands_max = 1,
    },
    {
        .name = "logs", .group = VERBS_PROCESSES, .usage = "[-f] ID PID", .run = verb_logs,
        .summary = "Print a background process's output",
        .examples = "hutch logs -f work $pid\n"
                    "hutch logs --json --stdout-offset 4096 work $pid\n",
        .takes = TAKES_LOG_RANGE, .operands_min = 2, .operands_max = 2,
    },
    {
        .name = "attach", .group = VERBS_PROCESSES, .usage = "ID PID", .run = verb_attach,
        .summary = "Follow a background process and pass stdin to it; on a terminal, Ctrl-] detaches",
        .examples = "hutch attach work $pid\n"
                    "echo 'print(6 * 7)' | hutch attach work $pid\n",
        .operands_min = 2, .operands_max = 2,
    },
    {
        .name = "wait", .group = VERBS_PROCESSES, .usage = "ID PID", .run = verb_wait,
        .summary = "Wait for a background process to end, and exit with its code",
        .examples = "hutch wait --timeout 5m --json work $pid\n",
        .takes = TAKES_WAIT_TIMEOUT, .operands_min = 2, .operands_max = 2,
    },
    {
        .name = "kill", .group = VERBS_PROCESSES, .usage = "[-s SIGNAL] ID PID", .run = verb_kill,
        .summary = "End a background process and all its children",
        .examples = "hutch kill work $pid\n"
                    "hutch kill -s TERM work $pid\n",
        .takes = TAKES_SIGNAL, .operands_min = 2, .operands_max = 2,
    },
    {
        .name = "release", .group = VERBS_PROCESSES, .usage = "ID PID", .run = verb_release,
        .summary = "Remove a background process that has ended, with its output",
        .examples = "hutch release work $pid\n",
        .operands_min = 2, .operands_max = 2,
    },
    {
        .name = "pull", .group = VERBS_IMAGES, .usage = "IMAGE", .run = verb_pull,
        .summary = "Fetch an image, or bring it up to date",
        .examples = "hutch pull debian:12\n"
                    "hutch pull oci-archive:./image.tar\n",
        .takes = TAKES_PLATFORM, .operands_min = 1, .operands_max = 1,
    },
    {
        .name = "build", .group = VERBS_IMAGES, .usage = "-t NAME [OPTIONS] DIR", .run = verb_build,
        .summary = "Build a Dockerfile into an image that --image NAME finds",
        .details = "DIR holds the files that the Dockerfile can copy. The builder's output goes to stderr, and the\n"
                   "image's digest to stdout.\n",
        .examples = "hutch build -t task .\n"
                    "hutch build -t task:v2 -f tasks/Dockerfile --build-arg VERSION=2 .\n",
        .takes = TAKES_BUILD_FLAGS | TAKES_PLATFORM, .operands_min = 1, .operands_max = 1,
    },
    {
        .name = "images", .group = VERBS_IMAGES, .usage = "[rm IMAGE]", .run = verb_images,
        .summary = "List the images, or remove one",
        .examples = "hutch images\n"
                    "hutch images rm debian:12\n",
        .operands_max = 2,
    },
    {
        .name = "doctor", .group = VERBS_SETUP, .usage = "", .run = verb_doctor,
        .summary = "Check that sandboxes work on this machine",
        .examples = "hutch doctor\n"
                    "hutch doctor --engine docker --image debian:12\n",
        .takes = TAKES_IMAGE,
        .flag_texts = (const struct flag_text[]){
            { "image", "The image to test with. Default: the smallest that suits the engine." },
            { .flag = NULL } },
    },
    {
        .name = "config", .group = VERBS_SETUP, .usage = "[OPTIONS]", .run = verb_config,
        .summary = "Print the options with their defaults, and their hash",
        .examples = "hutch config --config sandbox.json -e CI=1\n",
        .takes = TAKES_SANDBOX_OPTIONS,
        .common_flags = "config env-file", .unlisted_flags = "json",
    },
    {
        .name = "schema", .group = VERBS_SETUP, .usage = "[PROVIDER]", .run = verb_schema,
        .summary = "Print the JSON Schema of a config file, or of a provider's config",
        .examples = "hutch schema > hutch.schema.json\n"
                    "hutch schema apple-container\n",
        .operands_max = 1,
        .unlisted_flags = "json engine container-binary namespace context",
    },
    {
        .name = "instructions", .group = VERBS_SETUP, .usage = "ID", .run = verb_instructions,
        .summary = "Print the text that tells a model about a sandbox",
        .examples = "hutch instructions work\n",
        .operands_min = 1, .operands_max = 1,
    },
    {
        .name = "serve", .group = VERBS_SETUP, .usage = "", .run = verb_serve,
        .summary = "Serve the whole library as JSON-RPC, over stdio",
        .examples = "hutch serve <requests.jsonl\n",
        .unlisted_flags = "json",
    },
    { .name = NULL },
};
/* clang-format on */
