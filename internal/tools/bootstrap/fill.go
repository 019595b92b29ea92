package bootstrap

import (
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"text/template/parse"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// filler runs the templates, which have fields, functions, if, range and template. Package text/template would do so too, but it looks
// methods up by name. The linker must then keep every method, which adds 10 MB to the program and 6 MiB to a server's memory.
// The templates are ours, so a fault in one is a panic.
type filler struct {
	trees     map[string]*parse.Tree
	functions map[string]reflect.Value
	text      strings.Builder
}

func (p *page) fill() string {
	of := reflect.ValueOf
	f := filler{trees: map[string]*parse.Tree{}, functions: map[string]reflect.Value{
		"text": of(scalar), "quoted": of(quoted), "word": of(ShellWord), "mebibytes": of(func(bytes int) int { return bytes / mebibyte }),
		"short": of(Address.Short), "blank": of(Address.Blank), "flag": of(Address.Flag), "isName": of(Address.IsName), "isLocalhost": of(Address.IsLocalhost),
		"action": of(p.action), "bodyRoutesHideStreams": of(p.bodyRoutesHideStreams),
	}}
	entries, err := fs.ReadDir(templates, "templates")
	utilruntime.Must(err)
	for _, entry := range entries {
		text, err := templates.ReadFile("templates/" + entry.Name())
		utilruntime.Must(err)
		tree := parse.New(entry.Name())
		tree.Mode = parse.SkipFuncCheck
		_, err = tree.Parse(string(text), "", "", f.trees)
		utilruntime.Must(err)
	}
	f.write(f.trees["bootstrap.tmpl"].Root, of(*p))
	return f.text.String()
}

func (f *filler) write(list *parse.ListNode, dot reflect.Value) {
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			f.text.Write(node.Text)
		case *parse.ActionNode:
			fmt.Fprint(&f.text, f.value(node.Pipe, dot))
		case *parse.IfNode:
			if isSet(f.value(node.Pipe, dot)) {
				f.write(node.List, dot)
			} else if node.ElseList != nil {
				f.write(node.ElseList, dot)
			}
		case *parse.RangeNode:
			for items, i := f.value(node.Pipe, dot), 0; i < items.Len(); i++ {
				f.write(node.List, items.Index(i))
			}
		case *parse.TemplateNode:
			if node.Pipe == nil {
				f.write(f.trees[node.Name].Root, reflect.Value{})
			} else {
				f.write(f.trees[node.Name].Root, f.value(node.Pipe, dot))
			}
		default:
			panic("a template cannot have " + node.String())
		}
	}
}

func (f *filler) value(node parse.Node, dot reflect.Value) reflect.Value {
	switch node := node.(type) {
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		for _, name := range node.Ident {
			dot = dot.FieldByName(name)
		}
		return dot
	case *parse.BoolNode:
		return reflect.ValueOf(node.True)
	case *parse.StringNode:
		return reflect.ValueOf(node.Text)
	case *parse.PipeNode:
		if words := node.Cmds[0].Args; words[0].Type() == parse.NodeIdentifier {
			return f.call(words[0].String(), words[1:], dot)
		}
		return f.value(node.Cmds[0].Args[0], dot)
	}
	panic("a template cannot have " + node.String())
}

func (f *filler) call(name string, words []parse.Node, dot reflect.Value) reflect.Value {
	args := make([]reflect.Value, len(words))
	for i, word := range words {
		args[i] = f.value(word, dot)
	}
	switch name {
	case "not":
		return reflect.ValueOf(!isSet(args[0]))
	case "or":
		return reflect.ValueOf(slices.ContainsFunc(args, isSet))
	case "and":
		return reflect.ValueOf(isSet(args[0]) && isSet(args[1]))
	case "eq":
		return reflect.ValueOf(args[0].Equal(args[1]))
	}
	return f.functions[name].Call(args)[0]
}

func isSet(v reflect.Value) bool { return !v.IsZero() && (v.Kind() != reflect.Slice || v.Len() > 0) }
