! A Fortran program that knows its own counts, in OpenMP threads too. Build it with -fno-inline.
module geometry
   implicit none
   integer, volatile :: sink = 0
contains
   recursive function fibonacci(n) result(total)
      integer, intent(in) :: n
      integer :: total
      total = n
      if (n >= 2) total = fibonacci(n - 1) + fibonacci(n - 2)
      total = max(total, sink)
   end function

   function norm(vector)
      real(8), intent(in) :: vector(:)
      real(8) :: norm
      norm = sqrt(sum(vector**2)) + sink
   end function
end module

subroutine accumulate(total, n)
   implicit none
   integer :: total, n
   !$omp atomic
   total = total + n
end subroutine

program language
   use geometry
   implicit none
   call round('ready')
   call round('done')
contains
   subroutine round(checkpoint)
      character(*), intent(in) :: checkpoint
      integer :: i, total, status
      print '(a)', checkpoint
      flush (6)
      read (*, *, iostat=status)
      total = 0
      !$omp parallel do num_threads(3)
      do i = 1, 3000
         call accumulate(total, i)
      end do
      print *, total, fibonacci(15 + sink), norm([(real(i, 8), i=1, 4 + sink)])
      print '(a)', 'calls accumulate_ 3000', 'calls geometry::fibonacci 1973', 'calls geometry::norm 1'
   end subroutine
end program
