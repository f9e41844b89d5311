package warcstore

import "iter"

// inOrder yields the result of work on each input, in order, with up to most inputs in hand at
// once. It gives every result to release, even if the loop ends before that one.
func inOrder[In, Out any](inputs []In, most int, work func(In) Out, release func(Out)) iter.Seq[Out] {
	return func(yield func(Out) bool) {
		var begun []chan Out
		for left := inputs; len(left)+len(begun) > 0; begun = begun[1:] {
			for ; len(left) > 0 && len(begun) < most; left = left[1:] {
				result, input := make(chan Out, 1), left[0]
				go func() { result <- work(input) }()
				begun = append(begun, result)
			}
			result := <-begun[0]
			isWanted := yield(result)
			if release(result); !isWanted {
				for _, unwanted := range begun[1:] {
					release(<-unwanted)
				}
				return
			}
		}
	}
}
