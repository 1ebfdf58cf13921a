"""Small files of our own, with the quirks of real ones."""

NET = """<NUMBER OF ZONES> 3\t\t
<NUMBER OF NODES> 9
<FIRST THRU NODE> 4
<NUMBER OF LINKS> 6
<ORIGINAL HEADER>~ Tail Head Capacity (veh/h)
<END OF METADATA>

~ from to capacity length time b power speed toll type ;
\t1\t2\t10\t1\t1\t0.15\t4\t0\t0\t1\t;
\t2\t3\t10\t1\t1\t0.15\t4\t0\t0\t1\t;
\t1\t7\t1\t2\t0\t0.0E+00\t0\t0\t0\t9\t; ~ a connector
\t7\t3\t2\t3\t4\t1\t1\t0\t50\t1\t;
\t7\t3\t5\t4\t6\t0.5\t2.5\t0\t0\t1\t;
\t7\t9\t0\t5\t1\t0\t0\t0\t0\t1;
"""

TRIPS = """<NUMBER OF ZONES> 3
<TOTAL OD FLOW> 9.5
<END OF METADATA>

Origin \t1
    1 :   1.0;    2 : 2.5 ;
    3 :   6;
Origin 2
Origin 3
    1 :   0.0;
"""

OUTCOMES = """NFG 1 R "A duel" { "Ann" "Bob" }
{ { "thrust" "slash" } { "parry" "dodge" "block" } }
"Two \\"fencers\\""
{ { "hit" 1.5, -1 } { "miss" -2/3, 2e1 } }
1 2 0 1 2 2
"""

PAYOFFS = 'NFG 1 D "" { "1" "2" "3" } { 2 1 2 }\n1 2 3 4.5 5 6\n7 -8 9 10 11/2 12\n'

TABLE = "Payoffs\n\n,left,mid,right\nup,1.5,-2,1234.25\ndown,0.25,3,-4\n"

BIMATRIX = ",left,right\nup,(3, 3),(0, 5.5)\ndown,(5, 0),(-1, 1)\n"
