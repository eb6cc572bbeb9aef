# Draws the medians of the table of commands as bars, for docs/speed.svg.
BEGIN { FS = " *[|] *" }
$3 + 0 > 0 && $2 !~ /after a pause|serve|argv/ {
    rows++
    name[rows] = $2
    ms[rows] = $3
    if ($3 > longest) longest = $3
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
