#!/usr/bin/env python3
"""Small grammars with every notation, each after a text to walk by."""

from text_seeds import write

write(
    [
        ("abcc", 'root ::= ("a" | "bc")+ "c"?'),
        ("abcc", 'root ::= [ab]{2} ( "c"{ 1, 2 } "a"{0} ){1,}'),
        ("abab", 'root ::= ("a"? "b"*){2,3} | "c"{2}{,2}'),
        ("ccé中", '# c\r\nroot ::= # c\r\n x-1 |\r\n "c"\n | "cc"\n\nx-1 ::= | [^a-b] x-1 "" # c'),
        ("bbab", 'root ::= e e "a" e\ne ::= | "b" e'),
        ("b😀a", 'root ::= "a" stuck | "\\x62" . [\\u0061-\\U0001F600\\t\\]]\nstuck ::= "b" stuck'),
        ("aaaab", 'root ::= x "b" | x "c" | y\nx ::= "a" x | "a"\ny ::= x x'),
        ("<think>ab</think>bc", "root ::= <think> !</think>* </think> .*"),
        ("ab<|im_start|>", "root ::= <[97-98,257]>+ !<[0-200]>?"),
        ("<think>a</think> 1", "root ::= [0-9]+"),
        ("<|channel|>final<|message|>123", "root ::= [0-9]+"),
        ("(1+2)*12", 'root ::= term ([-+*] term)*\nterm ::= [0-9]+ | "(" root ")"'),
        ("é中aab ", "root ::= [ab é中]{1,30} [b中]{9} [^\\U0001F600]{2,9}"),
        ("a", 'root ::= root "a" | missing'),
    ]
)
