;; The input is at 8, so that a reply from 0 is a status of 0 and then the input's first column.
(module
  (memory (export "memory") 1)
  (global $end (mut i32) (i32.const 0))

  (func (export "wimble_v1_input") (param $bytes i32) (result i32)
    (global.set $end (i32.add (local.get $bytes) (i32.const 8)))
    (loop $grow
      (if (i32.gt_u (i32.add (global.get $end) (i32.const 64)) (i32.shl (memory.size) (i32.const 16)))
        (then (drop (memory.grow (i32.const 1))) (br $grow))))
    (i64.store (i32.const 0) (i64.const 0))
    (i32.const 8))

  (func $echo (export "echo") (param i32 i32) (result i64)
    (i64.extend_i32_u (global.get $end)))

  ;; The address of a row's word, in the column of $rows rows at $column.
  (func $word (param $column i32) (param $rows i32) (param $row i32) (result i32)
    (i32.add (local.get $column)
      (i32.add (i32.and (i32.add (local.get $rows) (i32.const 7)) (i32.const -8)) (i32.shl (local.get $row) (i32.const 3)))))

  ;; For each row, how many rows its batch has.
  (func (export "batch_rows") (param $rows i32) (param i32) (result i64) (local $row i32)
    (loop $next
      (i64.store (call $word (i32.const 8) (local.get $rows) (local.get $row)) (i64.extend_i32_u (local.get $rows)))
      (br_if $next (i32.lt_u (local.tee $row (i32.add (local.get $row) (i32.const 1))) (local.get $rows))))
    (call $echo (i32.const 0) (i32.const 0)))

  ;; 100 divided by its argument, which traps for 0.
  (func (export "divide") (param $rows i32) (param i32) (result i64) (local $row i32) (local $at i32)
    (loop $next
      (local.set $at (call $word (i32.const 8) (local.get $rows) (local.get $row)))
      (i64.store (local.get $at) (i64.div_s (i64.const 100) (i64.load (local.get $at))))
      (br_if $next (i32.lt_u (local.tee $row (i32.add (local.get $row) (i32.const 1))) (local.get $rows))))
    (call $echo (i32.const 0) (i32.const 0)))

  (func (export "spin") (param i32 i32) (result i64) (loop $again (br $again)) (unreachable))
  (func $dive (export "dive") (param i32 i32) (result i64)
    (i64.add (call $dive (i32.const 0) (i32.const 0)) (i64.const 1)))
  (func (export "hoard") (param i32 i32) (result i64)
    (loop $again (drop (memory.grow (i32.const 16))) (br $again)) (unreachable))
  (func (export "stray") (param i32 i32) (result i64) (i64.const -1))
  (func (export "short") (param i32 i32) (result i64) (i64.const 12))
  (func (export "refuse") (param i32 i32) (result i64)
    (i64.store (i32.const 0) (i64.const 1))
    (i32.store16 (i32.const 8) (i32.const 0x6f6e))
    (i64.const 10))

  ;; An aggregate that sums. Its state, a column of one value of 8 bytes, has its flag at 8, its end at 16 and its bytes at 24.
  (func $state (param $sum i64) (result i64)
    (i64.store (i32.const 8) (i64.const 0))
    (i64.store (i32.const 16) (i64.const 8))
    (i64.store (i32.const 24) (local.get $sum))
    (i64.const 32))

  (func (export "total_update") (param $rows i32) (param i32) (result i64)
    (local $row i32) (local $column i32) (local $sum i64)
    (local.set $column (i32.add (i32.const 24) (i32.load (i32.const 16))))
    (if (i32.load (i32.const 16)) (then (local.set $sum (i64.load (i32.const 24)))))
    (loop $next
      (local.set $sum (i64.add (local.get $sum) (i64.load (call $word (local.get $column) (local.get $rows) (local.get $row)))))
      (br_if $next (i32.lt_u (local.tee $row (i32.add (local.get $row) (i32.const 1))) (local.get $rows))))
    (call $state (local.get $sum)))

  (func (export "total_merge") (param i32 i32) (result i64)
    (call $state (i64.add (i64.load (i32.const 24)) (i64.load (i32.const 48)))))

  (func (export "total_finish") (param i32 i32) (result i64)
    (i64.store (i32.const 16) (i64.load (i32.const 24)))
    (i64.const 24)))
