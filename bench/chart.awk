# Draws the medians of a warm command as bars, for docs/speed.svg. It reads the output of the part
# "sandboxes", and then the table of the part "commands".
function add(label, time) {
    rows++
    name[rows] = label
    ms[rows] = time
    if (time > longest) longest = time
}
BEGIN { FS = " *[|] *|  +" }
$1 == "A whole hutch run, no network" { bubblewrap_ms = $3 + 0 }
$1 == "A warm command through the library" {
    add("posix_spawn, no isolation", $3 + 0)
    add("hutch library", $2 + 0)
}
$1 == "hutch exec" { add($1, $2 + 0) }
/^[|]/ && $3 + 0 > 0 && $2 !~ /after a pause|serve|posix_spawn/ {
    # The rows of the other engines begin here.
    if ($2 == "hutch library on Docker") add("bubblewrap", bubblewrap_ms)
    add($2, $3 + 0)
}
END {
    printf "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='%d' font-family='sans-serif' font-size='13'>\n", rows * 22 + 44
    print "<rect width='100%' height='100%' fill='white'/>"
    print "<text x='10' y='20' font-weight='bold'>One warm command: median time, shorter is better</text>"
    for (i = 1; i <= rows; i++) {
        y = i * 22 + 12
        width = ms[i] / longest * 430
        printf "<text x='240' y='%d' text-anchor='end'>%s</text>", y + 13, name[i]
        printf "<rect x='248' y='%d' width='%.1f' height='16' fill='%s'/>", y, width, name[i] ~ /^hutch/ ? "#1a7f64" : "#9aa0a6"
        printf "<text x='%.1f' y='%d'>%.1f ms</text>\n", 254 + width, y + 13, ms[i]
    }
    print "</svg>"
}
