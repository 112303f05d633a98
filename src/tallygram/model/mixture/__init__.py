"""A backoff model of words, mixed with models of other views of the same words.

    p(w | h) = (p_words(w | h) + Σ λ_s(h) q_s(w | h)) / (1 + Σ λ_s(h))

A *slot* s is one order of one view, and q_s the distribution over what followed its context there.
The weights λ come from a small network, the *gate*. It sees only the history, so the sum is 1.
"""
