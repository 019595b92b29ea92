package main

import "fmt"

type bar struct {
	label string
	ratio float64
	ours  bool
}

func drawChart(bars []bar) []byte {
	const left, width, top, step = 340, 280, 44, 32
	longest := 0.0
	for _, b := range bars {
		longest = max(longest, b.ratio)
	}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="680" height="%d" font-family="sans-serif" font-size="14" fill="#1f2328">
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="16" y="26" font-weight="bold">CPU added to a request through Envoy at 1,000 a second (less is better)</text>
`, top+step*len(bars)+8)
	for i, b := range bars {
		y, length, colour := top+i*step, b.ratio/longest*width, "#8c959f"
		if b.ours {
			colour = "#0969da"
		}
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="22" fill="%s"/><text x="%.0f" y="%[2]d">%.2[9]f</text>`+"\n",
			left-10, y+16, b.label, left, y, length, colour, left+length+8, b.ratio)
	}
	return append(svg, "</svg>\n"...)
}
